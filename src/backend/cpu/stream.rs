//! Runs launches. A single group runs on this thread, and a larger grid is shared with the workers.

use std::sync::Arc;

use super::work_group_launch::{self, KernelState};
use super::{scalars, structs};
use crate::backend::{Launch, Stream};
use crate::error::Result;
use crate::os::call::Convention;
use crate::os::kernel_context;
use crate::threads::workers::{self, LoopOwner, Share};

pub struct CpuStream {
    pub owner: Arc<LoopOwner>,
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
                    unsafe { Convention::HOST.call(kernel.native, block, kernel.words.into()) };
                } else {
                    // SAFETY: as above.
                    unsafe { self.launch_grid(launch, words) }?;
                }
            }
            Ok(())
        })
    }
}

impl CpuStream {
    #[inline(never)]
    unsafe fn launch_grid(&self, launch: &Launch, words: &[u64]) -> Result<()> {
        let launch = *launch;
        // The kernel's state says how to call it: no state for scalars, a `Placement` for structs,
        // or a `KernelState` for OpenCL C.
        //
        // SAFETY: the caller promises a valid launch, and `run_on_pool` waits for every helper.
        unsafe {
            let kernel = launch.kernel.as_ref();
            match kernel.state.as_ref().map(|state| state.downcast_ref()) {
                None => self.run_on_pool(launch.groups.map(u64::from), move |share| {
                    scalars::run_groups(&launch, words, share)
                }),
                Some(None) => self.run_on_pool(launch.groups.map(u64::from), move |share| {
                    structs::run_groups(&launch, words, share)
                }),
                Some(Some(state)) => {
                    let threads = workers::get().width_for(&self.owner);
                    KernelState::launch(state, kernel, &launch, words, threads, |geometry| {
                        self.run_on_pool(geometry.num_groups, |share| {
                            work_group_launch::run_groups(state, &launch, words, *geometry, share)
                        })
                    })
                }
            }
        }
    }

    #[inline]
    fn run_on_pool(&self, groups: [u64; 3], run: impl Fn(Share<'_>) + Sync) -> Result<()> {
        workers::get().spread(&self.owner, groups.iter().product(), move |share| {
            let (is_helper, mut has_entered) = (share.is_helper, false);
            let work = || {
                has_entered = true;
                run(share);
                Ok(())
            };
            let outcome = if is_helper { kernel_context::enter(work) } else { work() };
            // A helper that cannot get a stack takes no groups, so the other threads run them all.
            if has_entered { outcome } else { Ok(()) }
        })
    }
}
