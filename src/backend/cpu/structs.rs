//! Runs C kernels that take a struct by value, or whose narrow arguments share a word of the stack.
//!
//! A struct may be split between registers, or passed as a pointer to a copy that the kernel may
//! change. So the launch's argument block holds the arguments one after another, and before each
//! call they are copied into a second block in the order of the calling convention.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::grid::each_group;
use super::placement::{CallBlock, MAX_ARGUMENTS, Placement};
use crate::backend::{GroupId, Kernel, Launch, Limits, work_groups};
use crate::compile::Param;
use crate::error::{Result, bail};
use crate::os::call::Convention;

pub fn kernel(name: &str, native: usize, params: &[Param], placement: Placement) -> Result<Kernel> {
    let (slots, words) = work_groups::layout(name, params)?;
    if !placement.fits() {
        let most = 8 * MAX_ARGUMENTS;
        bail!(Unsupported, "kernel {name:?} has over {most} bytes of parameters; pass a pointer");
    }
    Ok(Kernel {
        name: name.into(),
        native,
        slots,
        words,
        state: Some(Box::new(placement)),
        limits: Limits::PLAIN_FUNCTION,
        takes_group_ids: true,
        run_here: Some(run_range),
    })
}

unsafe fn run_range(launch: &Launch, words: &[u64], range: Range<u64>) -> Result<()> {
    // SAFETY: the caller makes the same promises.
    unsafe { run_groups(launch, words, std::iter::once(range)) };
    Ok(())
}

/// # Safety
/// The kernel is a live one that [`kernel`] made, `words` holds checked arguments for it, and the
/// ranges lie within the grid.
pub unsafe fn run_groups(launch: &Launch, words: &[u64], ranges: impl Iterator<Item = Range<u64>>) {
    // SAFETY: the caller promises that the kernel is alive.
    let kernel = unsafe { launch.kernel.as_ref() };
    let Some(placement) = kernel.state.as_ref().and_then(|it| it.downcast_ref::<Placement>())
    else {
        return;
    };
    let (arguments, ids) = words[launch.first_word as usize..].split_at(kernel.words.into());
    let ids = &ids[..launch.group_ids.into()];
    let mut block = MaybeUninit::<CallBlock>::uninit();
    placement.clear(&mut block);
    // SAFETY: the placement fits, and the block is then what the kernel's convention wants.
    each_group(launch.groups.map(u64::from), ranges, |group| unsafe {
        let group_id = |slot| {
            let id = ids.iter().copied().map(GroupId).find(|id| id.slot() == slot);
            id.map(|id| group[id.axis()])
        };
        let words = placement.fill(&mut block, arguments, group_id);
        Convention::HOST.call(kernel.native, block.as_ptr().cast(), words);
    });
}
