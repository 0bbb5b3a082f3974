//! Loading many ranges of files at once.

use std::ffi::c_void;

use super::boundary::boundary;
use super::buffer;
use super::convert::{self, growable};
use super::objects::tg_buffer;
use super::status::{self, tg_status};
use crate::error::Result;

/// One copy of `tg_load`, with the arguments of `tg_copy`.
#[repr(C)]
pub struct tg_load_item {
    pub dst: *mut tg_buffer,
    pub dst_offset: usize,
    pub src: *mut tg_buffer,
    pub src_offset: usize,
    pub size: usize,
}

/// Told how many of `total` bytes are done, on the thread that is loading: first with none, last
/// with all, and at least every 64 MiB of a file. Returning a failure, such as
/// `TG_ERROR_CANCELLED`, stops the load with that status.
pub type tg_progress =
    Option<unsafe extern "C" fn(user: *mut c_void, done: u64, total: u64) -> tg_status>;

/// Options of `tg_load` and `tg_tensors_load`.
#[repr(C)]
pub struct tg_load_options {
    pub struct_size: u32,
    /// None is defined; 0.
    pub flags: u32,
    /// Called with `user`, unless NULL. It must not unwind.
    pub progress: tg_progress,
    pub user: *mut c_void,
}
growable!(tg_load_options, 24);

/// # Safety
/// `options` is null or valid, and its function is safe to call with its argument.
pub(super) unsafe fn progress(
    options: *const tg_load_options,
) -> Result<impl FnMut(u64, u64) -> Result<()>> {
    // SAFETY: the caller vouches for the struct.
    let tg_load_options { flags, progress, user, .. } = unsafe { convert::options(options) }?;
    convert::flags("tg_load_options", flags, 0)?;
    Ok(move |done, total| {
        let Some(progress) = progress else { return Ok(()) };
        // SAFETY: the caller vouches for the function and its argument.
        status::from_host(
            unsafe { progress(user, done, total) },
            "the progress callback stopped the load",
        )
    })
}

/// Does `count` copies and waits for them. It is the fastest way to read many ranges of files,
/// since their reads share one pipeline.
///
/// It begins after the work on the default queues of the buffers' devices. Where copies overlap,
/// the result is that of doing them in order. A failure, such as `TG_ERROR_IO`,
/// leaves the destinations partly written, and fails no queue.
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
        // SAFETY: the caller vouches for both pointers.
        let (items, progress) =
            unsafe { (convert::slice("items", items, count)?, progress(options)?) };
        let ends = |(index, item): (usize, &tg_load_item)| {
            buffer::copy_ranges((item.dst, item.dst_offset), (item.src, item.src_offset), item.size)
                .map_err(|error| error.context(format_args!("item {index}")))
        };
        // SAFETY: the C caller answers for its kernels and for the order of its queues.
        unsafe {
            crate::load(&items.iter().enumerate().map(ends).collect::<Result<Vec<_>>>()?, progress)
        }
    })
}
