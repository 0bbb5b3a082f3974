//! Buffers, and moving bytes between them and the host.

use std::ffi::c_void;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::handles::{self, handles};
pub(super) use super::objects::{AnyQueue, tg_buffer, tg_device, tg_queue};
use super::status::tg_status;
use crate::error::Result;
use crate::{AllocOptions, Buffer};

/// Fill the buffer with zeros. Refused for DISK.
pub const TG_MEM_ZERO: u32 = 1;
/// Make it pinned and visible to the host.
pub const TG_MEM_HOST: u32 = 2;
/// Take it from the system and give it back there, past the pool.
pub const TG_MEM_UNPOOLED: u32 = 4;
/// For DISK: make it writable, and create or grow the file as needed.
pub const TG_MEM_WRITE_FILE: u32 = 8;

/// Options of `tg_alloc`.
#[repr(C)]
pub struct tg_alloc_options {
    pub struct_size: u32,
    /// `TG_MEM_` flags.
    pub flags: u32,
}
growable!(tg_alloc_options, 8);

/// Writes to the buffer are refused, as are kernel parameters that are not pointers to const.
pub const TG_BUFFER_READ_ONLY: u32 = 1;

/// Where a buffer's bytes are. Sync before touching bytes that queued work uses.
#[repr(C)]
pub struct tg_buffer_info {
    pub struct_size: u32,
    /// `TG_BUFFER_` flags.
    pub flags: u32,
    /// Its size in bytes.
    pub size: u64,
    /// Where the host sees the bytes; NULL if it does not.
    pub host_pointer: *mut c_void,
    /// Where the device's kernels see them; 0 if its buffers are not addresses.
    pub device_address: u64,
    /// The system's or driver's own handle, borrowed: a `cl_mem`, a GPU allocation's address, or
    /// a file descriptor. Else 0.
    pub native: u64,
    /// Where this buffer starts in the allocation that it is a view of.
    pub offset: u64,
}
growable!(tg_buffer_info, 48);

#[inline(never)]
fn allocate(device: *mut tg_device, size: usize, flags: u32) -> Result<*mut tg_buffer> {
    const FLAGS: [u32; 4] = [TG_MEM_ZERO, TG_MEM_HOST, TG_MEM_UNPOOLED, TG_MEM_WRITE_FILE];
    let flags = convert::flags("tg_alloc_options", flags, FLAGS.iter().sum())?;
    let [zero, host, unpooled, write_file] = FLAGS.map(|flag| flags & flag != 0);
    let core = device::core(device)?;
    handles().remember_pool(device, core.pool.clone());
    handles()
        .insert(|| Buffer::allocate(&core, size, AllocOptions { zero, host, unpooled, write_file }))
}

/// Allocates `size` bytes, which may be 0. Their contents are unspecified without `TG_MEM_ZERO`.
///
/// Free the buffer with `tg_free`. `TG_ERROR_OUT_OF_MEMORY` comes only after the pool has been
/// emptied. On DISK the buffer is the first `size` bytes of the file, which must exist
/// (`TG_ERROR_NOT_FOUND`) and be long enough. With `TG_MEM_WRITE_FILE` it is created or grown, never
/// shrunk, and its space is reserved: a full disk is `TG_ERROR_IO` here.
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
        // SAFETY: the caller vouches for both pointers.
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

/// Frees a buffer. Its memory is reused only after its last view, graph and queued command have
/// finished with it. NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_free(buffer: *mut tg_buffer) -> tg_status {
    boundary(|| handles().remove(buffer))
}

/// Fills in `info`, whose `struct_size` the caller sets.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_buffer_query(
    buffer: *mut tg_buffer,
    info: *mut tg_buffer_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for `info`.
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

/// Copies `size` bytes from `src` to `offset` of `dst`, after the work on the default queue of
/// `dst`'s device. When it returns, `src` is the caller's again.
///
/// It returns the queue's error if that has failed. A failure of its own does not fail the queue.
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

/// Copies `size` bytes from `offset` of `src` to `dst`, after the work on the default queue of
/// `src`'s device. It fails as `tg_write` does, and with `TG_ERROR_IO` for a file that has shrunk.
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

/// The destination and the source of a copy, each given as a handle and an offset.
pub(super) fn copy_ranges(
    dst: (*mut tg_buffer, usize),
    src: (*mut tg_buffer, usize),
    size: usize,
) -> Result<(Buffer, Buffer)> {
    let end = |name, (buffer, offset): (*mut tg_buffer, usize)| {
        handles::get(buffer)?.view(offset, size).map_err(|error| error.context(name))
    };
    Ok((end("dst", dst)?, end("src", src)?))
}

/// Queues a copy between buffers of any devices. Overlapping ranges work as in `memmove`.
///
/// A NULL queue means the default queue of `dst`'s device, and then the copy is also ordered
/// against the default queue of `src`'s. A failure while copying fails the queue.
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
            // SAFETY: the C caller answers for its kernels and for the order of its queues.
            AnyQueue::Default(queue) | AnyQueue::Created(queue) => unsafe {
                queue.copy(&dst, &src)
            },
            AnyQueue::Recorder(recorder) => recorder.with(|recorder| recorder.copy(&dst, &src)),
        }
    })
}

/// Queues a fill of `size` bytes from `offset` of `dst` with a pattern of 1, 2, 4, 8 or 16 bytes,
/// which is copied. `size` is a multiple of `pattern_size`. A NULL queue means that of `dst`'s device.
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
            // SAFETY: the C caller answers for its kernels and for the order of its queues.
            return unsafe { dst.queue().fill(&dst, pattern) };
        }
        match handles::get(queue)? {
            // SAFETY: the C caller answers for its kernels and for the order of its queues.
            AnyQueue::Default(queue) | AnyQueue::Created(queue) => unsafe {
                queue.fill(&dst, pattern)
            },
            AnyQueue::Recorder(recorder) => recorder.with(|recorder| recorder.fill(&dst, pattern)),
        }
    })
}
