//! Allocating buffers, and copying bytes between buffers and the host.

use std::ffi::c_void;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::handles::{self, handles};
use super::objects::{AnyQueue, tg_buffer, tg_device, tg_queue};
use super::status::tg_status;
use crate::error::Result;
use crate::{AllocOptions, Buffer};

/// Fill the buffer with zeros. Not allowed on DISK.
pub const TG_MEM_ZERO: u32 = 1;
/// Allocate pinned memory that the host can address.
pub const TG_MEM_HOST: u32 = 2;
/// Bypass the pool: allocate from the system, and return the memory to the system when it is freed.
pub const TG_MEM_UNPOOLED: u32 = 4;
/// For DISK: make the buffer writable, and create or grow the file as needed.
pub const TG_MEM_WRITE_FILE: u32 = 8;

/// Options of `tg_alloc`.
#[repr(C)]
pub struct tg_alloc_options {
    pub struct_size: u32,
    /// `TG_MEM_` flags.
    pub flags: u32,
}
growable!(tg_alloc_options, 8);

/// The buffer cannot be written. A kernel can take it only as a pointer to const.
pub const TG_BUFFER_READ_ONLY: u32 = 1;

/// A buffer's size and location. Sync before the host touches bytes that queued work uses.
#[repr(C)]
pub struct tg_buffer_info {
    pub struct_size: u32,
    /// `TG_BUFFER_` flags.
    pub flags: u32,
    /// The size in bytes.
    pub size: u64,
    /// The host's address of the bytes. NULL if the host cannot address them.
    pub host_pointer: *mut c_void,
    /// The address that the device's kernels use. 0 if the device's buffers have no addresses.
    pub device_address: u64,
    /// The system's or driver's handle, borrowed: a `cl_mem`, the address of a GPU allocation, or a
    /// file descriptor (a `HANDLE` on Windows). 0 if there is none.
    pub native: u64,
    /// The offset of this buffer in the allocation that it is a view of.
    pub offset: u64,
}
growable!(tg_buffer_info, 48);

/// The slow path of `tg_alloc`, for a request that no cached block served directly.
#[inline(never)]
fn allocate(device: *mut tg_device, size: usize, flags: u32) -> Result<*mut tg_buffer> {
    const FLAGS: [u32; 4] = [TG_MEM_ZERO, TG_MEM_HOST, TG_MEM_UNPOOLED, TG_MEM_WRITE_FILE];
    let flags = convert::flags("tg_alloc_options", flags, FLAGS.iter().sum())?;
    let [zero, host, unpooled, write_file] = FLAGS.map(|flag| flags & flag != 0);
    let core = device::core(device)?;
    handles().remember_pool(device, core.pool.clone());
    handles().insert(|| core.allocate(size, AllocOptions { zero, host, unpooled, write_file }))
}

/// Allocates a buffer of `size` bytes, which may be 0. The contents are unspecified unless
/// `TG_MEM_ZERO` is set. Free the buffer with `tg_free`.
///
/// If memory is short, the pool is emptied and the allocation is tried again before the call fails
/// with `TG_ERROR_OUT_OF_MEMORY`.
///
/// On DISK the buffer is the first `size` bytes of the file. The file must exist
/// (`TG_ERROR_NOT_FOUND`) and be long enough. With `TG_MEM_WRITE_FILE` the file is created or
/// grown, but never shrunk, and its space is reserved at once, so a full disk makes this call fail
/// with `TG_ERROR_IO`.
///
/// # Safety
/// `options` is NULL or valid, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_alloc(
    device: *mut tg_device,
    size: usize,
    options: *const tg_alloc_options,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (options, out) = unsafe { (convert::options(options)?, Out::new("out", out)?) };
        let flags = options.flags;
        let is_plain = flags & !TG_MEM_HOST == 0;
        match if is_plain { handles().reuse_buffer(device, size, flags != 0) } else { None } {
            Some(buffer) => out.put(buffer),
            None => out.put(allocate(device, size, flags)?),
        }
    })
}

/// Makes a buffer that shares `size` bytes of `base`, starting at `offset`.
///
/// The view keeps `base`'s memory alive. Free it with `tg_free`.
///
/// A range that does not lie inside `base` is `TG_ERROR_INVALID_ARGUMENT`.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_view(
    base: *mut tg_buffer,
    offset: usize,
    size: usize,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        unsafe { Out::new("out", out) }?.create(|| handles().borrow().get(base)?.view(offset, size))
    })
}

/// Frees a buffer. Its memory is reused only after every view, graph and queued command that uses
/// it has finished with it. Freeing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_free(buffer: *mut tg_buffer) -> tg_status {
    boundary(|| handles().remove(buffer))
}

/// Describes the buffer in `info`. Set `info->struct_size` first.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_buffer_query(
    buffer: *mut tg_buffer,
    info: *mut tg_buffer_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let (out, buffer) = (unsafe { Info::new(info) }?, handles::get(buffer)?);
        let (native, offset) = buffer.native();
        out.put(tg_buffer_info {
            struct_size: 0,
            flags: convert::to_flags([(buffer.is_read_only(), TG_BUFFER_READ_ONLY)]),
            size: buffer.size() as u64,
            host_pointer: buffer
                .host_pointer()
                .map_or(std::ptr::null_mut(), |start| start.as_ptr().cast()),
            device_address: buffer.device_address().unwrap_or(0),
            native,
            offset: offset as u64,
        })
    })
}

/// Copies `size` bytes from the host memory at `src` into `dst` at `offset`. The copy runs after
/// the work on the default queue of `dst`'s device. The caller may reuse `src` as soon as this
/// returns.
///
/// If that queue has failed, this returns the queue's error. If the copy itself fails, the error is
/// returned and the queue does not fail.
///
/// # Safety
/// `src` must be readable for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_write(
    dst: *mut tg_buffer,
    offset: usize,
    src: *const c_void,
    size: usize,
) -> tg_status {
    boundary(|| {
        let (dst, src) = (handles::get(dst)?, convert::memory("src", src.cast_mut(), size)?);
        // SAFETY: the caller promises that `src` is readable.
        unsafe { dst.write_from(offset, src.as_ptr(), size) }
    })
}

/// Copies `size` bytes from `src` at `offset` to the host memory at `dst`, and waits for them. The
/// copy runs after the work on the default queue of `src`'s device.
///
/// It fails in the same ways as `tg_write`. Reading past the end of a file that has shrunk is
/// `TG_ERROR_IO`.
///
/// # Safety
/// `dst` must be writable for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_read(
    src: *mut tg_buffer,
    offset: usize,
    dst: *mut c_void,
    size: usize,
) -> tg_status {
    boundary(|| {
        let (src, dst) = (handles::get(src)?, convert::memory("dst", dst, size)?);
        // SAFETY: the caller promises that `dst` is writable.
        unsafe { src.read_to(offset, dst.as_ptr(), size) }
    })
}

/// Returns views of the destination and the source of a copy, from a handle and an offset for each.
pub(super) fn copy_ranges(
    dst: (*mut tg_buffer, usize),
    src: (*mut tg_buffer, usize),
    size: usize,
) -> Result<(Buffer, Buffer)> {
    let view_of = |name, (buffer, offset): (*mut tg_buffer, usize)| {
        handles::get(buffer)?.view(offset, size).map_err(|error| error.context(name))
    };
    Ok((view_of("dst", dst)?, view_of("src", src)?))
}

/// Queues a copy of `size` bytes between two buffers, which may be on different devices. The ranges
/// may overlap, as in `memmove`.
///
/// A NULL `queue` means the default queue of `dst`'s device. The copy is then also ordered against
/// the default queue of `src`'s device. An error during the copy fails the queue.
#[unsafe(no_mangle)]
pub extern "C" fn tg_copy(
    queue: *mut tg_queue,
    dst: *mut tg_buffer,
    dst_offset: usize,
    src: *mut tg_buffer,
    src_offset: usize,
    size: usize,
) -> tg_status {
    boundary(|| {
        let (dst, src) = copy_ranges((dst, dst_offset), (src, src_offset), size)?;
        if queue.is_null() {
            return dst.copy_from(&src);
        }
        match handles::get(queue)? {
            // SAFETY: the C caller is responsible for its kernels and for ordering its queues.
            AnyQueue::Default(queue) | AnyQueue::Created(queue) => unsafe {
                queue.copy(&dst, &src)
            },
            AnyQueue::Recorder(recorder) => recorder.with(|recorder| recorder.copy(&dst, &src)),
        }
    })
}

/// Queues a command that fills `size` bytes of `dst`, starting at `offset`, with a repeated
/// pattern. `pattern_size` must be 1, 2, 4, 8 or 16, and `size` a multiple of it. The pattern is
/// copied before this returns. A NULL `queue` means the default queue of `dst`'s device.
///
/// # Safety
/// `pattern` must be readable for `pattern_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_fill(
    queue: *mut tg_queue,
    dst: *mut tg_buffer,
    offset: usize,
    size: usize,
    pattern: *const c_void,
    pattern_size: usize,
) -> tg_status {
    boundary(|| {
        let dst = handles::get(dst)?.view(offset, size)?;
        // SAFETY: the caller promises that the pattern is readable.
        let pattern = unsafe { convert::slice("pattern", pattern.cast(), pattern_size) }?;
        if queue.is_null() {
            // SAFETY: the C caller is responsible for its kernels and for ordering its queues.
            return unsafe { dst.queue().fill(&dst, pattern) };
        }
        match handles::get(queue)? {
            // SAFETY: the C caller is responsible for its kernels and for ordering its queues.
            AnyQueue::Default(queue) | AnyQueue::Created(queue) => unsafe {
                queue.fill(&dst, pattern)
            },
            AnyQueue::Recorder(recorder) => recorder.with(|recorder| recorder.fill(&dst, pattern)),
        }
    })
}
