//! Opening, querying and syncing devices, and controlling their memory pools.

use std::ffi::c_char;
use std::sync::Arc;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::handles::handles;
use super::objects::{AnyQueue, OpenDevice, tg_device, tg_queue};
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

/// Returns a reference to the device that stays valid even if another thread closes the handle.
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
/// The device is a simulator, so its timings do not reflect real hardware.
pub const TG_DEVICE_SIMULATED: u32 = 4;

/// A device's properties and limits. The strings are valid until the device is closed.
#[repr(C)]
pub struct tg_device_info {
    pub struct_size: u32,
    /// `TG_DEVICE_` flags.
    pub flags: u32,
    /// The name that opens the device, such as "CPU" or "DISK:weights.bin".
    pub name: *const c_char,
    /// The kind of device, such as "CPU".
    pub kind: *const c_char,
    /// The vendor's name for the device.
    pub description: *const c_char,
    /// The target that kernels are compiled for. Empty if the device runs no kernels.
    pub architecture: *const c_char,
    /// The device's memory in bytes. For DISK, the size of the file.
    pub memory_size: u64,
    /// The largest buffer size in bytes.
    pub max_buffer_size: u64,
    /// The alignment of every new buffer in bytes. On CL, a view or offset that is passed to a
    /// kernel must also be a multiple of this.
    pub alignment: u64,
    /// Bit `1 << TG_LANG_x` is set for each language that the device can compile.
    pub languages: u32,
    /// The language that `TG_LANG_NATIVE` selects. 0 if the device runs no kernels.
    pub native_language: u32,
    /// How many groups can run at once.
    pub compute_units: u32,
    /// The maximum number of arguments to a kernel.
    pub max_arguments: u32,
    /// The maximum number of groups along each axis.
    pub max_groups: [u32; 3],
    /// The maximum number of work-items in a group.
    pub max_local_size: u32,
    /// The maximum shared memory per group in bytes.
    pub max_shared_bytes: u64,
    /// The driver's context, borrowed: a `cl_context` or a `CUcontext`. For HIP, which has no
    /// contexts, the device number. 0 on other devices.
    pub native_context: u64,
    /// The driver's device: a `cl_device_id`, a `CUdevice` or a HIP device number. 0 on other
    /// devices.
    pub native_device: u64,
    /// The maximum width and height of an image. Zeros if the device has no images.
    pub max_image_size: [u32; 2],
    /// For a 2-D image over a buffer, the row pitch must be a multiple of this many pixels. 0 if
    /// the device has no 2-D images over buffers.
    pub image_pitch_alignment: u64,
}
growable!(tg_device_info, 136);

/// Statistics of a device's pool, the allocator that caches freed memory for reuse. Each buffer
/// counts as its size rounded up to the pool's size class.
#[repr(C)]
pub struct tg_pool_info {
    pub struct_size: u32,
    /// Bytes in buffers that have not been freed, or that queued work still uses.
    pub used_bytes: u64,
    /// The highest value of `used_bytes` so far.
    pub peak_bytes: u64,
    /// Bytes that are free and kept for reuse.
    pub cached_bytes: u64,
    /// The limit on `cached_bytes`.
    pub limit_bytes: u64,
    /// Allocations served from the cache.
    pub hits: u64,
    /// Allocations that went to the system or driver.
    pub misses: u64,
}
growable!(tg_pool_info, 56);

/// Lists the names of the devices on this machine, for `tg_device_open`. DISK devices are not
/// listed.
///
/// The array and its strings belong to the library, and are never freed. This call loads every
/// installed vendor driver; opening "CPU" or "DISK" loads none.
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

/// Opens a device by name: "CPU", "DISK:path", "AUTO" (the first real GPU, or else the CPU), or any
/// name from `tg_device_list`. NULL opens the device that `TGRT_DEVICE` names, or else the CPU.
///
/// Close the device with `tg_device_close`. If a driver or device is missing, the status is
/// `TG_ERROR_UNAVAILABLE` and the message says what to install. Opening a DISK device does not
/// touch the file, so a missing file is reported later, by `tg_alloc` or `tg_device_query`.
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

/// Closes a device without blocking. The handle of its default queue becomes invalid too. Queued
/// work that can run still finishes, and commands behind an unsatisfied wait fail with
/// `TG_ERROR_CANCELLED`.
///
/// The device's other objects stay usable, and must still be freed. Closing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_device_close(device: *mut tg_device) -> tg_status {
    boundary(|| {
        if device.is_null() {
            return Ok(());
        }
        let queue = default_queue(device)?;
        // Allocating from the pool does not check the device's handle, so the pool must close now.
        // Dropping the device would close it too, but other threads can delay that.
        core(device)?.pool.close();
        handles().remove(device)?;
        handles().remove(queue)
    })
}

/// Describes the device in `info`. Set `info->struct_size` first. For DISK this opens the file, and
/// is `TG_ERROR_NOT_FOUND` if the file does not exist.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_device_query(
    device: *mut tg_device,
    info: *mut tg_device_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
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

/// Returns the device's default queue. The device owns the handle: do not free it, and do not use
/// it after closing the device.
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

/// Waits for all the work that has been submitted to the device's queues. The calling thread may
/// run some of the queued CPU work itself. If a queue has failed, this returns that queue's error.
///
/// On DISK it then flushes everything that was written to storage. If the flush fails, this call
/// and every later sync of the device return `TG_ERROR_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn tg_sync(device: *mut tg_device) -> tg_status {
    tg_sync_timeout(device, TG_FOREVER)
}

/// Like `tg_sync`, but returns `TG_ERROR_TIMEOUT` if the queues have not finished after
/// `timeout_ns`. The work continues, and can be waited for again.
#[unsafe(no_mangle)]
pub extern "C" fn tg_sync_timeout(device: *mut tg_device, timeout_ns: u64) -> tg_status {
    boundary(|| core(device)?.sync(convert::timeout(timeout_ns)))
}

/// Removes the name of a `DISK:shm:name` device's shared memory. Until then the memory outlives the
/// process. Existing buffers stay valid, in this process and in others.
///
/// On Windows, the memory and its name last only while some process holds them. This call releases
/// the hold of the process that created the memory.
///
/// The status is `TG_ERROR_NOT_FOUND` if the name does not exist, and `TG_ERROR_UNSUPPORTED` on any
/// other kind of device.
#[unsafe(no_mangle)]
pub extern "C" fn tg_device_unlink(device: *mut tg_device) -> tg_status {
    boundary(|| core(device)?.unlink())
}

/// Writes the statistics of the device's pool to `info`. Set `info->struct_size` first.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_pool_query(
    device: *mut tg_device,
    info: *mut tg_pool_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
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

/// Returns cached memory to the system, oldest first, until at most `keep_bytes` remain cached.
#[unsafe(no_mangle)]
pub extern "C" fn tg_pool_trim(device: *mut tg_device, keep_bytes: u64) -> tg_status {
    boundary(|| core(device).map(|device| _ = device.pool.trim(keep_bytes)))
}

/// Sets how many bytes of freed memory the device may cache, and trims the pool to that limit. A
/// limit of 0 turns caching off.
#[unsafe(no_mangle)]
pub extern "C" fn tg_pool_set_limit(device: *mut tg_device, limit_bytes: u64) -> tg_status {
    boundary(|| core(device).map(|device| device.pool.set_limit(limit_bytes)))
}
