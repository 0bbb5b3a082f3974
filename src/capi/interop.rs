//! Sharing memory with the host, with other devices and with other frameworks.

use std::ffi::c_void;

use super::boundary::boundary;
use super::buffer::TG_BUFFER_READ_ONLY;
use super::convert::{self, Out, growable};
use super::device;
use super::handles;
use super::objects::{tg_buffer, tg_device};
use super::status::tg_status;
use crate::error::Result;
use crate::runtime::dlpack;
use crate::{Buffer, HostMemory, MapOptions};

/// DLPack's own struct, which `dlpack.h` completes.
pub struct DLManagedTensorVersioned;

/// Options of `tg_wrap` and `tg_buffer_adopt`.
#[repr(C)]
pub struct tg_wrap_options {
    pub struct_size: u32,
    /// `TG_BUFFER_READ_ONLY`, or 0.
    pub flags: u32,
    /// Called with `user` once, on any thread, after the last view, graph and command have
    /// finished with the memory. It may do what a `tg_callback` may.
    pub release: Option<unsafe extern "C" fn(user: *mut c_void)>,
    pub user: *mut c_void,
}
growable!(tg_wrap_options, 24);

type Release = Box<dyn FnOnce() + Send>;

/// Whether the memory is read-only, and what to call after its last use.
///
/// # Safety
/// `options` is null or valid, and its function is safe to call with its argument on any thread.
pub(super) unsafe fn read_wrap_options(
    options: *const tg_wrap_options,
) -> Result<(bool, Option<Release>)> {
    // SAFETY: the caller vouches for the struct.
    let options = unsafe { convert::options(options) }?;
    let user = options.user.expose_provenance();
    let call = |release: unsafe extern "C" fn(_)| -> Release {
        // SAFETY: the caller vouches for the function and its argument.
        Box::new(move || unsafe { release(std::ptr::with_exposed_provenance_mut(user)) })
    };
    Ok((
        convert::flags("tg_wrap_options", options.flags, TG_BUFFER_READ_ONLY)? != 0,
        options.release.map(call),
    ))
}

/// Makes `size` bytes of the host's own memory a buffer of `device`, with no copy.
///
/// Free it with `tg_free`; libtgrt never frees the memory. If this fails, `release` is not called.
///
/// # Safety
/// The memory stays valid until it is released, `options` is NULL or valid, and `out` must be
/// valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_wrap(
    device: *mut tg_device,
    memory: *mut c_void,
    size: usize,
    options: *const tg_wrap_options,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for both pointers.
        let ((read_only, release), out) =
            unsafe { (read_wrap_options(options)?, Out::new("out", out)?) };
        let memory = HostMemory {
            start: convert::memory("memory", memory, size)?,
            size,
            read_only,
            release,
        };
        // SAFETY: the caller keeps the memory valid.
        out.create(|| unsafe { Buffer::wrap(&device::core(device)?, memory) })
    })
}

/// Read all of the mapping in now, so that no kernel waits for a page.
pub const TG_MAP_PREFAULT: u32 = 1;
/// Do that, and keep it in memory. Past `RLIMIT_MEMLOCK` it is `TG_ERROR_OUT_OF_MEMORY`.
pub const TG_MAP_LOCK: u32 = 2;

/// Options of `tg_map`.
#[repr(C)]
pub struct tg_map_options {
    pub struct_size: u32,
    /// `TG_MAP_` flags, which apply only to a DISK buffer.
    pub flags: u32,
}
growable!(tg_map_options, 8);

/// Makes a DISK buffer, or a host-visible buffer of another device, a buffer of `device`, with no
/// copy. Work on the two devices is ordered only by signals and syncs.
///
/// Writes reach a file only if `source` has `TG_MEM_WRITE_FILE`; otherwise they go to private
/// copies of its pages. If the file shrinks, a transfer of the lost part is `TG_ERROR_IO`, and a
/// kernel that touches it gets `SIGBUS`.
///
/// The result keeps `source`'s memory alive. Free it with `tg_free`. It is `TG_ERROR_UNSUPPORTED`
/// if the host cannot address `source`.
///
/// # Safety
/// `options` is NULL or valid, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_map(
    device: *mut tg_device,
    source: *mut tg_buffer,
    options: *const tg_map_options,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for both pointers.
        let (options, out) = unsafe { (convert::options(options)?, Out::new("out", out)?) };
        let flags = convert::flags("tg_map_options", options.flags, TG_MAP_PREFAULT | TG_MAP_LOCK)?;
        let [prefault, lock] = [TG_MAP_PREFAULT, TG_MAP_LOCK].map(|flag| flags & flag != 0);
        let options = MapOptions { prefault, lock };
        out.create(|| Buffer::map(&device::core(device)?, &handles::get(source)?, options))
    })
}

/// Makes a buffer of `device` from the bytes of a DLPack 1.x tensor, with no copy. It is in host
/// memory, or on that very CUDA or HIP device.
///
/// On success the buffer owns the tensor, and calls its deleter after the last use; free it with
/// `tg_free`. On failure the tensor is still the caller's. One that is not contiguous and
/// row-major is `TG_ERROR_UNSUPPORTED`. A read-only tensor gives a read-only buffer. Types narrower
/// than a byte are packed, unless the tensor's flags say that they are padded.
///
/// # Safety
/// `tensor` is a valid DLPack tensor, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_dlpack_import(
    device: *mut tg_device,
    tensor: *mut DLManagedTensorVersioned,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        let (device, tensor) = (device::core(device)?, convert::non_null("tensor", tensor)?);
        // SAFETY: the caller vouches for both pointers.
        unsafe { Out::new("out", out)?.create(|| dlpack::import(&device, tensor.cast())) }
    })
}

/// Describes the start of a host-visible, CUDA or HIP buffer as a dense DLPack tensor of a
/// `TG_DTYPE_`, with no copy. Sync before the consumer reads it. `TG_DTYPE_F4` with an even last
/// axis is described as PyTorch has it: two lanes, and that axis halved.
///
/// The tensor keeps the memory alive until its deleter is called, which the caller or its consumer
/// must do once. The buffer's own handle may be freed at any time. A CUDA or HIP device's memory,
/// pinned memory included, is not reused until the work that was queued on any stream by then is done.
///
/// # Safety
/// `shape` must be readable for `rank` items, and `out` valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_dlpack_export(
    buffer: *mut tg_buffer,
    dtype: u32,
    shape: *const u64,
    rank: usize,
    out: *mut *mut DLManagedTensorVersioned,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for both pointers.
        let (shape, out) =
            unsafe { (convert::slice("shape", shape, rank)?, Out::new("out", out)?) };
        let dtype = super::dtype::from_code(dtype)?;
        out.put(dlpack::export(&handles::get(buffer)?, dtype, shape)?.as_ptr().cast())
    })
}
