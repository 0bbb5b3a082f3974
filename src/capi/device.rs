//! Devices and their pools.

use std::ffi::c_char;
use std::sync::Arc;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::handles::handles;
pub(super) use super::objects::{AnyQueue, OpenDevice, tg_device, tg_queue};
use super::status::{TG_FOREVER, tg_status};
use super::strings::Strings;
use crate::Device;
use crate::error::Result;
use crate::os::fork::ProcessLocal;
use crate::runtime::DeviceCore;

/// Gives a newly opened device's default queue its handle.
pub(super) fn with_queue_handle(device: Device) -> Result<OpenDevice> {
    let queue = handles().insert::<tg_queue>(|| Ok(AnyQueue::Default(device.queue().clone())))?;
    Ok(OpenDevice { device, queue: queue.addr(), strings: Arc::default() })
}

/// The part of a device that a call can use for as long as it takes.
#[inline(always)]
pub(super) fn core(device: *mut tg_device) -> Result<Arc<DeviceCore>> {
    Ok(handles().borrow().get(device)?.device.core().clone())
}

fn default_queue(device: *mut tg_device) -> Result<*mut tg_queue> {
    Ok(std::ptr::without_provenance_mut(handles().borrow().get(device)?.queue))
}

/// The host can address every buffer of the device.
pub const TG_DEVICE_HOST_VISIBLE: u32 = 1;
/// The device is a GPU.
pub const TG_DEVICE_GPU: u32 = 2;
/// The device is a simulator, so its timings say nothing of hardware.
pub const TG_DEVICE_SIMULATED: u32 = 4;

/// What a device is and can do. The strings last until it is closed.
#[repr(C)]
pub struct tg_device_info {
    pub struct_size: u32,
    /// `TG_DEVICE_` flags.
    pub flags: u32,
    /// The name that opens it, such as "CPU" or "DISK:weights.bin".
    pub name: *const c_char,
    /// The kind alone, such as "CPU".
    pub kind: *const c_char,
    /// What its maker calls it.
    pub description: *const c_char,
    /// The target that its kernels are compiled for; empty if it runs none.
    pub architecture: *const c_char,
    /// Its memory in bytes. For DISK, the size of the file.
    pub memory_size: u64,
    /// The largest buffer, in bytes.
    pub max_buffer_size: u64,
    /// The alignment of every new buffer, in bytes. Where buffers are not addresses (CL), a kernel
    /// takes a view or an offset only at a multiple of it.
    pub alignment: u64,
    /// Bit `1 << TG_LANG_x` is set for each language that it compiles.
    pub languages: u32,
    /// The language that `TG_LANG_NATIVE` means here; 0 if it runs no kernels.
    pub native_language: u32,
    /// How many groups can run at once.
    pub compute_units: u32,
    /// The most arguments of a kernel.
    pub max_arguments: u32,
    /// The most groups along each axis.
    pub max_groups: [u32; 3],
    /// The most work-items in a group.
    pub max_local_size: u32,
    /// The most shared memory for a group, in bytes.
    pub max_shared_bytes: u64,
    /// The driver's own context, borrowed: a `cl_context` or a `CUcontext`. HIP has none, and gives
    /// the device's number here too. Else 0.
    pub native_context: u64,
    /// The driver's own device: a `cl_device_id`, a `CUdevice` or HIP's device number. Else 0.
    pub native_device: u64,
    /// The largest width and height of an image; zeros if the device has no images.
    pub max_image_size: [u32; 2],
    /// The multiple of pixels that a row of an image over a buffer must be; 0 if there are none.
    pub image_pitch_alignment: u64,
}
growable!(tg_device_info, 136);

/// What a device's caching allocator holds and has done. Sizes are rounded up to their class.
#[repr(C)]
pub struct tg_pool_info {
    pub struct_size: u32,
    /// Bytes in buffers that are alive, or that queued work still uses.
    pub used_bytes: u64,
    /// The most that `used_bytes` has been.
    pub peak_bytes: u64,
    /// Bytes that are free and kept for reuse.
    pub cached_bytes: u64,
    /// The most that `cached_bytes` may be.
    pub limit_bytes: u64,
    /// Allocations served from the cache.
    pub hits: u64,
    /// Allocations that went to the system or driver.
    pub misses: u64,
}
growable!(tg_pool_info, 56);

/// Lists the devices that exist here, files aside, by the names that open them.
///
/// The array and its strings belong to the library, and stay valid. Listing loads every vendor's
/// driver that is installed, which opening "CPU" or "DISK" never does.
///
/// # Safety
/// `names` and `count` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_device_list(
    names: *mut *const *const c_char,
    count: *mut usize,
) -> tg_status {
    static NAMES: ProcessLocal<Strings> = ProcessLocal::new(Strings::default);
    boundary(|| {
        // SAFETY: the caller promises that both are writable.
        let (names, count) = unsafe { (Out::new("names", names)?, Out::new("count", count)?) };
        let found = Device::list();
        names.put(NAMES.get().intern_list(&found))?;
        count.put(found.len())
    })
}

/// Opens a device: "CPU", "DISK:path", "AUTO" (the first real GPU, else the CPU), or any name from
/// `tg_device_list`. NULL means `TGRT_DEVICE`, else the CPU.
///
/// Close it with `tg_device_close`. `TG_ERROR_UNAVAILABLE` says what is missing. Opening a file
/// touches nothing: `TG_ERROR_NOT_FOUND` comes from allocating or querying.
///
/// # Safety
/// `name` is NULL or a C string, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_device_open(
    name: *const c_char,
    out: *mut *mut tg_device,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises a C string and that `out` is writable.
        let (name, out) = unsafe { (convert::optional(name), Out::new("out", out)?) };
        out.create(|| with_queue_handle(name.map_or_else(Device::open_default, Device::open)?))
    })
}

/// Closes a device, and ends the handle of its default queue. It does not block: work that can
/// run finishes, and commands behind an unsatisfied wait fail with `TG_ERROR_CANCELLED`.
///
/// The device's other objects stay usable, and must still be freed. NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_device_close(device: *mut tg_device) -> tg_status {
    boundary(|| {
        if device.is_null() {
            return Ok(());
        }
        let queue = default_queue(device)?;
        // Now, and not once other threads stop borrowing: allocating from it checks no handle.
        core(device)?.pool.close();
        handles().remove(device)?;
        handles().remove(queue)
    })
}

/// Fills in `info`, whose `struct_size` the caller sets. For DISK it opens the file, which can fail.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_device_query(
    device: *mut tg_device,
    info: *mut tg_device_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for `info`.
        let out = unsafe { Info::new(info) }?;
        let strings = handles().borrow().get(device)?.strings.clone();
        let info = core(device)?.info()?;
        let flags = [
            (info.host_visible, TG_DEVICE_HOST_VISIBLE),
            (info.gpu, TG_DEVICE_GPU),
            (info.simulated, TG_DEVICE_SIMULATED),
        ];
        out.put(tg_device_info {
            struct_size: 0,
            flags: convert::to_flags(flags),
            name: strings.intern(info.name.as_encoded_bytes()),
            kind: strings.intern(info.kind),
            description: strings.intern(info.description),
            architecture: strings.intern(info.architecture),
            memory_size: info.memory_size,
            max_buffer_size: info.max_buffer_size,
            alignment: info.alignment,
            languages: info.languages.iter().map(|&language| 1 << language as u32).sum(),
            native_language: info.languages.first().map_or(0, |&language| language as u32),
            compute_units: info.compute_units,
            max_arguments: info.max_arguments,
            max_groups: info.max_groups,
            max_local_size: info.max_local_size,
            max_shared_bytes: info.max_shared_bytes.into(),
            native_context: info.native_context,
            native_device: info.native_device,
            max_image_size: info.max_image_size,
            image_pitch_alignment: info.image_pitch_alignment.into(),
        })
    })
}

/// Gives the device's default queue. It is borrowed: do not free it, or use it after closing.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_device_queue(
    device: *mut tg_device,
    out: *mut *mut tg_queue,
) -> tg_status {
    // SAFETY: the caller promises that `out` is writable.
    boundary(|| unsafe { Out::new("out", out) }?.put(default_queue(device)?))
}

/// Waits for all that has been submitted to any of the device's queues, and may run CPU work on
/// this thread meanwhile. If a queue has failed, it returns that queue's error.
///
/// On DISK it then makes all that was written durable. If that fails it is `TG_ERROR_IO`, then and
/// in later syncs of that open device.
#[unsafe(no_mangle)]
pub extern "C" fn tg_sync(device: *mut tg_device) -> tg_status {
    tg_sync_timeout(device, TG_FOREVER)
}

/// As `tg_sync`, but gives up waiting for the queues with `TG_ERROR_TIMEOUT` after `timeout_ns`.
///
/// The work goes on, and can be waited for again.
#[unsafe(no_mangle)]
pub extern "C" fn tg_sync_timeout(device: *mut tg_device, timeout_ns: u64) -> tg_status {
    boundary(|| core(device)?.sync(convert::timeout(timeout_ns)))
}

/// Removes the name of a `DISK:shm:name` device's shared memory, which otherwise outlives the
/// process. Its buffers, here and in other processes, stay valid.
///
/// It is `TG_ERROR_NOT_FOUND` if there is no such memory, and `TG_ERROR_UNSUPPORTED` on any other
/// device.
#[unsafe(no_mangle)]
pub extern "C" fn tg_device_unlink(device: *mut tg_device) -> tg_status {
    boundary(|| core(device)?.unlink())
}

/// Fills in `info`, whose `struct_size` the caller sets.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_pool_query(
    device: *mut tg_device,
    info: *mut tg_pool_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for `info`.
        let out = unsafe { Info::new(info) }?;
        let crate::PoolStats { used_bytes, peak_bytes, cached_bytes, limit_bytes, hits, misses } =
            handles().borrow().get(device)?.device.pool_stats();
        out.put(tg_pool_info {
            struct_size: 0,
            used_bytes,
            peak_bytes,
            cached_bytes,
            limit_bytes,
            hits,
            misses,
        })
    })
}

/// Gives cached memory back to the system, oldest first, until at most `keep_bytes` are left.
#[unsafe(no_mangle)]
pub extern "C" fn tg_pool_trim(device: *mut tg_device, keep_bytes: u64) -> tg_status {
    boundary(|| core(device).map(|device| _ = device.pool.trim(keep_bytes)))
}

/// Sets how many bytes of freed memory the device may keep, and trims to that. 0 keeps none.
#[unsafe(no_mangle)]
pub extern "C" fn tg_pool_set_limit(device: *mut tg_device, limit_bytes: u64) -> tg_status {
    boundary(|| core(device).map(|device| device.pool.set_limit(limit_bytes)))
}
