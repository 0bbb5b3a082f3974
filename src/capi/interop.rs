//! Sharing memory with the application, with other devices and with other frameworks.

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

/// DLPack's tensor struct, which `dlpack.h` defines.
pub struct DLManagedTensorVersioned;

/// Options of `tg_wrap` and `tg_buffer_adopt`.
#[repr(C)]
pub struct tg_wrap_options {
    pub struct_size: u32,
    /// `TG_BUFFER_READ_ONLY`, or 0.
    pub flags: u32,
    /// An optional function that is called once with `user`, on any thread, after every view, graph
    /// and command has finished with the memory. It may make the same calls as a `tg_callback`.
    pub release: Option<unsafe extern "C" fn(user: *mut c_void)>,
    pub user: *mut c_void,
}
growable!(tg_wrap_options, 24);

type Release = Box<dyn FnOnce() + Send>;

/// Returns whether the memory is read-only, and the function to call after its last use.
///
/// # Safety
/// `options` is null or valid, and its function is safe to call with its argument on any thread.
pub(super) unsafe fn read_wrap_options(
    options: *const tg_wrap_options,
) -> Result<(bool, Option<Release>)> {
    // SAFETY: the caller promises that the struct is valid.
    let options = unsafe { convert::options(options) }?;
    let user = options.user.expose_provenance();
    let call = |release: unsafe extern "C" fn(_)| -> Release {
        // SAFETY: the caller promises that the function can be called with `user`.
        Box::new(move || unsafe { release(std::ptr::with_exposed_provenance_mut(user)) })
    };
    let read_only = convert::flags("tg_wrap_options", options.flags, TG_BUFFER_READ_ONLY)? != 0;
    Ok((read_only, options.release.map(call)))
}

/// Creates a buffer of `device` that uses `size` bytes of the application's memory, without
/// copying. Free the buffer with `tg_free`. libtgrt never frees the memory itself;
/// `options->release` tells the application when it may free the memory. If this call fails,
/// `release` is not called.
///
/// # Safety
/// The memory must stay valid until it is released. `options` is NULL or valid, and `out` must be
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
        // SAFETY: the caller promises that the pointers are valid.
        let ((read_only, release), out) =
            unsafe { (read_wrap_options(options)?, Out::new("out", out)?) };
        let start = convert::memory("memory", memory, size)?;
        let memory = HostMemory { start, size, read_only, release };
        // SAFETY: the caller keeps the memory valid.
        out.create(|| unsafe { Buffer::wrap(&device::core(device)?, memory) })
    })
}

/// Read the whole mapping into memory now, so that no kernel waits for a page fault.
pub const TG_MAP_PREFAULT: u32 = 1;
/// Prefault the mapping and lock it in memory. Exceeding `RLIMIT_MEMLOCK` is
/// `TG_ERROR_OUT_OF_MEMORY`.
pub const TG_MAP_LOCK: u32 = 2;

/// Options of `tg_map`.
#[repr(C)]
pub struct tg_map_options {
    pub struct_size: u32,
    /// `TG_MAP_` flags, which apply only to a DISK buffer.
    pub flags: u32,
}
growable!(tg_map_options, 8);

/// Creates a buffer of `device` that shares the memory of `source`, without copying. `source` is a
/// DISK buffer or a host-visible buffer of another device; any other buffer is
/// `TG_ERROR_UNSUPPORTED`. The result keeps that memory alive. Free it with `tg_free`. Work on the
/// two devices is ordered only by signals and syncs.
///
/// Writes reach a file only if `source` was allocated with `TG_MEM_WRITE_FILE`. Otherwise they go
/// to private copies of the file's pages. If the file shrinks, a transfer of the missing part is
/// `TG_ERROR_IO`, and a kernel that touches that part gets `SIGBUS`.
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
        // SAFETY: the caller promises that the pointers are valid.
        let (options, out) = unsafe { (convert::options(options)?, Out::new("out", out)?) };
        let flags = convert::flags("tg_map_options", options.flags, TG_MAP_PREFAULT | TG_MAP_LOCK)?;
        let [prefault, lock] = [TG_MAP_PREFAULT, TG_MAP_LOCK].map(|flag| flags & flag != 0);
        let options = MapOptions { prefault, lock };
        out.create(|| Buffer::map(&device::core(device)?, &handles::get(source)?, options))
    })
}

/// Creates a buffer of `device` that uses the memory of a DLPack 1.x tensor, without copying. The
/// tensor must be in host memory, or on the same CUDA or HIP device.
///
/// On success the buffer owns the tensor, and calls its deleter after the last use. Free the buffer
/// with `tg_free`. On failure the caller still owns the tensor. A tensor that is not contiguous and
/// row-major is `TG_ERROR_UNSUPPORTED`. A read-only tensor gives a read-only buffer. Elements
/// narrower than a byte are packed, unless the tensor's flags say that they are padded.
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
        // SAFETY: the caller promises that the pointers are valid.
        unsafe { Out::new("out", out)?.create(|| dlpack::import(&device, tensor.cast())) }
    })
}

/// Creates a dense DLPack tensor that uses the start of `buffer`, without copying. The buffer must
/// be host-visible, or on a CUDA or HIP device. `dtype` is a `TG_DTYPE_` value. Sync before the
/// consumer reads the tensor. A `TG_DTYPE_F4` tensor whose last axis is even is exported as PyTorch
/// expects: with two lanes, and that axis halved.
///
/// The tensor keeps the memory alive until its deleter is called, which the caller or the consumer
/// must do exactly once. The buffer's handle may be freed at any time. Memory of a CUDA or HIP
/// device, including pinned memory, is not reused until all the work that was queued on any stream
/// before the deleter's call has finished.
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
        // SAFETY: the caller promises that the pointers are valid.
        let (shape, out) =
            unsafe { (convert::slice("shape", shape, rank)?, Out::new("out", out)?) };
        let dtype = super::dtype::from_code(dtype)?;
        out.put(dlpack::export(&handles::get(buffer)?, dtype, shape)?.as_ptr().cast())
    })
}
