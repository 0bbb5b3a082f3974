//! Working with the driver objects that a host already has.

use std::ffi::c_char;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::interop::{read_wrap_options, tg_wrap_options};
use super::objects::{AnyQueue, tg_buffer, tg_device, tg_queue};
use super::queue::live;
use super::status::tg_status;
use crate::{Buffer, Device};

/// What a queue is.
#[repr(C)]
pub struct tg_queue_info {
    pub struct_size: u32,
    /// The driver's own handle, borrowed: a `CUstream`, `hipStream_t` or `cl_command_queue`. Else 0.
    pub native: u64,
}
growable!(tg_queue_info, 16);

/// Opens a device of `kind` on the host's own context, so that the two can share queues and
/// buffers. For "CL" the handles are a `cl_context` and one of its `cl_device_id`s. CUDA and HIP
/// need none of this, as they run on the primary context, which the host shares anyway.
///
/// They are retained, so the host may release its own. Close the device with `tg_device_close`.
///
/// # Safety
/// `kind` is a C string, the handles are live objects of its driver, and `out` must be valid for
/// writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_device_adopt(
    kind: *const c_char,
    native_context: u64,
    native_device: u64,
    out: *mut *mut tg_device,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for both pointers.
        let (kind, out) = unsafe { (convert::text("kind", kind)?, Out::new("out", out)?) };
        out.create(|| {
            // SAFETY: the caller vouches for the handles.
            device::with_queue_handle(unsafe {
                Device::adopt(kind, native_context, native_device)
            }?)
        })
    })
}

/// Makes the host's own driver queue a queue of `device`: an in-order `cl_command_queue` of its
/// context, which is retained, or a CUDA or HIP stream (0 is the default one), which must outlive
/// the queue's work and is never destroyed. Free the result with `tg_queue_free`.
///
/// A command reaches the driver before the call that submits it returns, and so is in order with
/// the host's own, unless it is behind work on the host: an unsatisfied wait, a callback, a copy
/// that the driver cannot do, or tracing.
///
/// # Safety
/// `native` is a live queue of the driver, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_queue_adopt(
    device: *mut tg_device,
    native: u64,
    out: *mut *mut tg_queue,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for the handle and the pointer.
        unsafe {
            Out::new("out", out)?
                .create(|| Ok(AnyQueue::Created(device::core(device)?.adopt_queue(native)?)))
        }
    })
}

/// Makes the first `size` bytes of the host's own driver buffer a buffer of `device`: a `cl_mem`
/// of its context, which is retained, or a CUDA or HIP device pointer, which is never freed.
/// Memory of another context or device is refused. Free the result with `tg_free`.
///
/// # Safety
/// `native` is a live buffer of the driver, `options` is NULL or valid, and `out` must be valid for
/// writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_buffer_adopt(
    device: *mut tg_device,
    native: u64,
    size: usize,
    options: *const tg_wrap_options,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for both pointers.
        let ((read_only, release), out) =
            unsafe { (read_wrap_options(options)?, Out::new("out", out)?) };
        // SAFETY: the caller vouches for the handle.
        out.create(|| unsafe {
            Buffer::adopt(&device::core(device)?, native, size, read_only, release)
        })
    })
}

/// Fills in `info`, whose `struct_size` the caller sets.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_queue_query(
    queue: *mut tg_queue,
    info: *mut tg_queue_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for `info`.
        let out = unsafe { Info::new(info) }?;
        out.put(tg_queue_info { struct_size: 0, native: live(queue, "be queried")?.native() })
    })
}
