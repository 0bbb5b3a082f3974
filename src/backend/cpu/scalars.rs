//! Runs C kernels that take only scalars and pointers.
//!
//! On both architectures each argument goes in the next integer register, the next floating-point
//! register or the next 8 bytes of stack. The layout is computed once per kernel, so a launch's
//! argument block is already in the order that [`crate::os::call`] takes.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::grid::each_group;
use crate::backend::{GroupId, Kernel, Launch, Limits};
use crate::compile::{Param, ParamKind};
use crate::os::call::{INTEGERS, REGISTERS, call};

pub const MAX_ARGUMENTS: usize = 1024;
/// The maximum size of an argument block, in words.
pub const MAX_WORDS: usize = REGISTERS + MAX_ARGUMENTS;

pub fn can_pass(param: &Param) -> bool {
    use ParamKind::{Bytes, Image, Local, Untyped};
    param.passing.is_some() || !matches!(param.kind, Bytes | Local | Image | Untyped)
}

/// Returns the index of each parameter's 8-byte word in the argument block, and the block's size in
/// words.
fn layout(params: &[Param]) -> (Vec<u16>, u16) {
    let (mut integers, mut floats, mut stack) = (0..INTEGERS, INTEGERS..REGISTERS, REGISTERS..);
    let slots: Vec<_> = (params.iter())
        .flat_map(|param| {
            if param.kind == ParamKind::Float { floats.next() } else { integers.next() }
                .or_else(|| stack.next())
        })
        .map(|slot| slot as u16)
        .collect();
    let words =
        if slots.iter().all(|&slot| usize::from(slot) < INTEGERS) { INTEGERS } else { stack.start };
    (slots, words as u16)
}

pub fn kernel(name: &str, native: usize, params: &[Param]) -> Kernel {
    let (slots, words) = layout(params);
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
unsafe fn run_range(launch: &Launch, words: &[u64], range: Range<u64>) {
    // SAFETY: the caller makes the same promises.
    unsafe { run_groups(launch, words, std::iter::once(range)) };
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
        unsafe { call(kernel.native, call_block, block.len()) };
    });
}
