//! Runs part of a CPU launch on the calling thread, with no queue, for applications that have their
//! own thread pool.

use std::cell::Cell;
use std::ops::Range;

use super::launch_check::NoParameters;
use super::launch_list::LaunchList;
use super::{Arg, Arguments, Grid, Kernel};
use crate::backend;
use crate::error::{Result, error};

impl Kernel {
    /// Runs the given `groups` of a CPU launch on the calling thread, and returns when they are
    /// done. This lets an application run a kernel from its own thread pool. Groups are numbered
    /// with the first axis varying fastest. The kernel uses this thread's stack and floating-point
    /// mode.
    ///
    /// If the grid counts work-items, so does the range. If it or the kernel gives a group size,
    /// each group runs in full in the call whose range contains the group's first work-item.
    ///
    /// # Safety
    /// As for [`Queue::launch`](crate::Queue::launch), and this thread's stack is large enough.
    pub unsafe fn run(&self, grid: &Grid, args: &[Arg<'_>], groups: Range<u64>) -> Result<()> {
        self.prepare_run(grid, args, groups)?.now()
    }

    /// Checks the arguments of [`run`](Self::run). The result borrows nothing, so the C API can
    /// release its handles before running it.
    pub(crate) fn prepare_run(
        &self,
        grid: &Grid,
        args: &(impl Arguments + ?Sized),
        groups: Range<u64>,
    ) -> Result<Run> {
        let Some(run_here) = self.0.code.run_here else {
            return Err(self.name_in(error!(
                Unsupported,
                "only host code can run on the calling thread; launch it on a queue instead"
            )));
        };
        let count = grid.count();
        if groups.start > groups.end || u128::from(groups.end) > count {
            return Err(self.name_in(error!(
                InvalidArgument,
                "groups {groups:?} are not within a grid of {count}"
            )));
        }
        let mut list = SPARE_LIST.try_with(Cell::take).ok().flatten().unwrap_or_default();
        self.with_signature(args, |kernel| list.push(kernel, grid, args, &mut NoParameters))?;
        Ok(Run { run_here, list, groups })
    }
}

thread_local! {
    /// Reused from run to run, so that a run allocates nothing.
    static SPARE_LIST: Cell<Option<LaunchList>> = const { Cell::new(None) };
}

/// Some groups of a checked launch, ready to run on the calling thread.
pub(crate) struct Run {
    run_here: backend::RunGroups,
    list: LaunchList,
    groups: Range<u64>,
}

impl Run {
    pub fn now(mut self) -> Result<()> {
        let mut outcome = Ok(());
        if let Some(launch) = self.list.launches.first() {
            // SAFETY: the launch and the range were checked, and the list keeps it all alive.
            outcome = unsafe { (self.run_here)(launch, &self.list.words, self.groups) };
        }
        self.list.clear();
        let _ = SPARE_LIST.try_with(|spare| spare.set(Some(self.list)));
        outcome
    }
}
