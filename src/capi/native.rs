//! Adopting the contexts, queues and buffers that an application created with a vendor's driver.

use std::ffi::c_char;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::interop::{read_wrap_options, tg_wrap_options};
use super::objects::{AnyQueue, tg_buffer, tg_device, tg_queue};
use super::queue::live;
use super::status::tg_status;
use crate::{Buffer, Device};

/// A queue's properties.
#[repr(C)]
pub struct tg_queue_info {
    pub struct_size: u32,
    /// The driver's handle, borrowed: a `CUstream`, `hipStream_t` or `cl_command_queue`. 0 if there
    /// is none.
    pub native: u64,
}
growable!(tg_queue_info, 16);

/// Opens a device of `kind` on a driver context that the application created, so that the
/// application and libtgrt can share queues and buffers. For "CL" the handles are a `cl_context`
/// and one of its `cl_device_id`s. CUDA and HIP do not need this call, because libtgrt uses the
/// primary context, which the application already shares.
///
/// libtgrt retains both handles, so the application may release its references. Close the device
/// with `tg_device_close`.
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
        // SAFETY: the caller promises that the pointers are valid.
        let (kind, out) = unsafe { (convert::text("kind", kind)?, Out::new("out", out)?) };
        out.create(|| {
            // SAFETY: the caller promises that the handles are valid.
            device::with_queue_handle(unsafe {
                Device::adopt(kind, native_context, native_device)
            }?)
        })
    })
}

/// Creates a queue of `device` that submits to the application's driver queue. For CL, `native` is
/// an in-order `cl_command_queue` of the device's context, which libtgrt retains. For CUDA and HIP
/// it is a stream, or 0 for the default stream; libtgrt never destroys the stream, which must
/// outlive the queue's work. Free the result with `tg_queue_free`.
///
/// A command normally reaches the driver before the call that submits it returns, so it is ordered
/// with the application's own commands. The exception is a command that is queued behind work on
/// the host: an unsatisfied wait, a callback, a copy that the driver cannot do, or tracing.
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
        // SAFETY: the caller promises that the handle and the pointer are valid.
        unsafe {
            Out::new("out", out)?
                .create(|| Ok(AnyQueue::Created(device::core(device)?.adopt_queue(native)?)))
        }
    })
}

/// Creates a buffer of `device` from the first `size` bytes of the application's driver buffer. For
/// CL, `native` is a `cl_mem` of the device's context, which libtgrt retains. For CUDA and HIP it
/// is a device pointer, which libtgrt never frees. Memory of another context or device is refused.
/// Free the result with `tg_free`.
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
        // SAFETY: the caller promises that the pointers are valid.
        let ((read_only, release), out) =
            unsafe { (read_wrap_options(options)?, Out::new("out", out)?) };
        // SAFETY: the caller promises that the handle is valid.
        out.create(|| unsafe {
            Buffer::adopt(&device::core(device)?, native, size, read_only, release)
        })
    })
}

/// Describes the queue in `info`. Set `info->struct_size` first.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_queue_query(
    queue: *mut tg_queue,
    info: *mut tg_queue_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let out = unsafe { Info::new(info) }?;
        out.put(tg_queue_info { struct_size: 0, native: live(queue, "be queried")?.native() })
    })
}
