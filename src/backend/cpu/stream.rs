//! Runs launches: a single group on this thread, a larger grid on the pool as well.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::scalars::MAX_WORDS;
use super::{opencl, structs};
use crate::backend::{GroupId, Launch, Stream};
use crate::error::Result;
use crate::os::call::call;
use crate::os::kernel_context;
use crate::threads::workers::{self, Share};

pub struct CpuStream {
    pub tag: u64,
}

impl Stream for CpuStream {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        kernel_context::enter(|| {
            for launch in launches {
                // SAFETY: the caller promises a live kernel.
                let kernel = unsafe { launch.kernel.as_ref() };
                if launch.groups == [1; 3] && kernel.state.is_none() {
                    let block = words.as_ptr().wrapping_add(launch.first_word as usize);
                    // SAFETY: the block was made for the kernel, and any group id in it is zero.
                    unsafe { call(kernel.native, block, kernel.words.into()) };
                } else {
                    // SAFETY: as above.
                    unsafe { self.spread(launch, words) }?;
                }
            }
            Ok(())
        })
    }
}

impl CpuStream {
    #[inline(never)]
    unsafe fn spread(&self, launch: &Launch, words: &[u64]) -> Result<()> {
        let launch = *launch;
        // SAFETY: the caller promises a valid launch, and `share_out` waits for every helper.
        unsafe {
            match launch.kernel.as_ref().state.as_ref().map(|state| state.downcast_ref()) {
                None => self.share_out(launch.groups.map(u64::from), move |share| {
                    run_groups(&launch, words, share)
                }),
                Some(None) => self.share_out(launch.groups.map(u64::from), move |share| {
                    structs::run_groups(&launch, words, share)
                }),
                Some(Some(traits)) => {
                    opencl::geometry(&launch, traits).into_iter().try_for_each(|geometry| {
                        self.share_out(geometry.num_groups, |share| {
                            opencl::run_groups(&launch, words, geometry, share)
                        })
                    })
                }
            }
        }
    }

    #[inline]
    fn share_out(&self, groups: [u64; 3], run: impl Fn(Share<'_>) + Sync) -> Result<()> {
        workers::get().spread(self.tag, groups.iter().product(), move |share| {
            let (is_helper, mut has_entered) = (share.is_helper, false);
            let work = || {
                has_entered = true;
                run(share);
                Ok(())
            };
            let outcome = if is_helper { kernel_context::enter(work) } else { work() };
            // A helper that cannot get a stack claims nothing, and the other threads do it all.
            if has_entered { outcome } else { Ok(()) }
        })
    }
}

/// [`run_groups`] for one range, with the same conditions.
pub unsafe fn run_range(launch: &Launch, words: &[u64], range: Range<u64>) {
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
unsafe fn run_groups(launch: &Launch, words: &[u64], ranges: impl Iterator<Item = Range<u64>>) {
    // SAFETY: the caller promises that the kernel is alive.
    let kernel = unsafe { launch.kernel.as_ref() };
    let (block, ids) = words[launch.first_word as usize..].split_at(kernel.words.into());
    let ids = &ids[..launch.group_ids.into()];
    let mut own = MaybeUninit::<[u64; MAX_WORDS]>::uninit();
    let own = own.as_mut_ptr().cast::<u64>();
    // SAFETY: no block is longer than `MAX_WORDS`.
    unsafe { ptr::copy_nonoverlapping(block.as_ptr(), own, block.len()) };
    each_group(launch.groups.map(u64::from), ranges, |group| {
        for id in ids.iter().copied().map(GroupId) {
            // SAFETY: the slot is one of the block's.
            unsafe { own.add(id.slot()).write(group[id.axis()]) };
        }
        // SAFETY: `own` is the checked block with the ids filled in.
        unsafe { call(kernel.native, own, block.len()) };
    });
}

/// Calls `run` with the place of each group in `ranges`.
#[inline(always)]
pub fn each_group(
    [width, height, _]: [u64; 3],
    ranges: impl Iterator<Item = Range<u64>>,
    mut run: impl FnMut([u64; 3]),
) {
    for range in ranges.filter(|range| !range.is_empty()) {
        let (x, row) = if range.start < width {
            (range.start, 0)
        } else {
            (range.start % width, range.start / width)
        };
        let mut group = if row < height { [x, row, 0] } else { [x, row % height, row / height] };
        for _ in range {
            run(group);
            group[0] += 1;
            if group[0] == width {
                group = if group[1] + 1 == height {
                    [0, 0, group[2] + 1]
                } else {
                    [0, group[1] + 1, group[2]]
                };
            }
        }
    }
}
