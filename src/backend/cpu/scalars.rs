//! Runs C kernels that take only scalars and pointers.
//!
//! Each argument goes in a register or in 8 bytes of stack. The layout is computed once per kernel,
//! so a launch's argument block is already in the order that [`Convention::call`] takes.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::grid::each_group;
use super::placement::MAX_WORDS;
use crate::backend::{GroupId, Kernel, Launch, Limits};
use crate::compile::{Param, ParamKind};
use crate::error::Result;
use crate::os::call::Convention;

pub fn can_pass(param: &Param) -> bool {
    use ParamKind::{Bytes, Image, Local, Untyped};
    param.passing.is_some() || !matches!(param.kind, Bytes | Local | Image | Untyped)
}

/// `slots` has the index of each parameter's word in a block of `words` words.
pub fn kernel(name: &str, native: usize, (slots, words): (Vec<u16>, u16)) -> Kernel {
    Kernel {
        name: name.into(),
        native,
        slots,
        words,
        state: None,
        limits: Limits::PLAIN_FUNCTION,
        takes_group_ids: true,
        run_here: Some(run_range),
    }
}

/// [`run_groups`] for one range, with the same conditions.
unsafe fn run_range(launch: &Launch, words: &[u64], range: Range<u64>) -> Result<()> {
    // SAFETY: the caller makes the same promises.
    unsafe { run_groups(launch, words, std::iter::once(range)) };
    Ok(())
}

/// Calls a launch's kernel on this thread, once for each group in `ranges`. Groups are numbered
/// with the first axis fastest.
///
/// # Safety
/// The kernel is a live CPU kernel, `words` holds checked arguments for it, and the ranges lie
/// within the grid.
#[inline]
pub unsafe fn run_groups(launch: &Launch, words: &[u64], ranges: impl Iterator<Item = Range<u64>>) {
    // SAFETY: the caller promises that the kernel is alive.
    let kernel = unsafe { launch.kernel.as_ref() };
    let (block, ids) = words[launch.first_word as usize..].split_at(kernel.words.into());
    let ids = &ids[..launch.group_ids.into()];
    let mut call_block = MaybeUninit::<[u64; MAX_WORDS]>::uninit();
    let call_block = call_block.as_mut_ptr().cast::<u64>();
    // SAFETY: no block is longer than `MAX_WORDS`.
    unsafe { ptr::copy_nonoverlapping(block.as_ptr(), call_block, block.len()) };
    each_group(launch.groups.map(u64::from), ranges, |group| {
        for id in ids.iter().copied().map(GroupId) {
            // SAFETY: the slot is one of the block's.
            unsafe { call_block.add(id.slot()).write(group[id.axis()]) };
        }
        // SAFETY: `call_block` is the checked block with the ids filled in.
        unsafe { Convention::HOST.call(kernel.native, call_block, block.len()) };
    });
}
