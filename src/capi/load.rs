//! Loading many ranges of files at once.

use std::ffi::c_void;

use super::boundary::boundary;
use super::buffer;
use super::convert::{self, growable};
use super::objects::tg_buffer;
use super::status::{self, tg_status};
use crate::error::Result;

/// One copy for `tg_load`. The fields mean the same as the arguments of `tg_copy`.
#[repr(C)]
pub struct tg_load_item {
    pub dst: *mut tg_buffer,
    pub dst_offset: usize,
    pub src: *mut tg_buffer,
    pub src_offset: usize,
    pub size: usize,
}

/// Reports that `done` of `total` bytes have been loaded. It is called on the loading thread: at
/// the start, at the end, and at least once for every 64 MiB of a file. Returning a failure, such
/// as `TG_ERROR_CANCELLED`, stops the load with that status.
pub type tg_progress =
    Option<unsafe extern "C" fn(user: *mut c_void, done: u64, total: u64) -> tg_status>;

/// Options of `tg_load` and `tg_tensors_load`.
#[repr(C)]
pub struct tg_load_options {
    pub struct_size: u32,
    /// Must be 0.
    pub flags: u32,
    /// An optional progress callback, which receives `user`. It must not unwind.
    pub progress: tg_progress,
    pub user: *mut c_void,
}
growable!(tg_load_options, 24);

/// Wraps the progress callback of `options` in a closure.
///
/// # Safety
/// `options` is null or valid, and its function is safe to call with its argument.
pub(super) unsafe fn progress(
    options: *const tg_load_options,
) -> Result<impl FnMut(u64, u64) -> Result<()>> {
    // SAFETY: the caller promises that the struct is valid.
    let tg_load_options { flags, progress, user, .. } = unsafe { convert::options(options) }?;
    convert::flags("tg_load_options", flags, 0)?;
    Ok(move |done, total| {
        let Some(progress) = progress else { return Ok(()) };
        // SAFETY: the caller promises that the function can be called with `user`.
        status::from_callback(
            unsafe { progress(user, done, total) },
            "the progress callback stopped the load",
        )
    })
}

/// Performs `count` copies and waits for them. This is the fastest way to read many ranges of
/// files, because their reads are pipelined together.
///
/// The load starts after the work on the default queues of the buffers' devices. Overlapping copies
/// give the same result as running them in order. An error, such as `TG_ERROR_IO`, leaves the
/// destinations partly written, and does not fail any queue.
///
/// # Safety
/// `items` must be readable for `count` items, and `options` is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_load(
    items: *const tg_load_item,
    count: usize,
    options: *const tg_load_options,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (items, progress) =
            unsafe { (convert::slice("items", items, count)?, progress(options)?) };
        let to_views = |(index, item): (usize, &tg_load_item)| {
            buffer::copy_ranges((item.dst, item.dst_offset), (item.src, item.src_offset), item.size)
                .map_err(|error| error.context(format_args!("item {index}")))
        };
        let copies = items.iter().enumerate().map(to_views).collect::<Result<Vec<_>>>()?;
        // SAFETY: the C caller is responsible for its kernels and for ordering its queues.
        unsafe { crate::load(&copies, progress) }
    })
}
