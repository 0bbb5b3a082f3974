//! Launches a kernel on a queue: picks its signature, and has `launch_check` write the launch
//! straight into the queue's open batch.

use super::launch_check::{BufferWords, NoParameters};
use super::launch_list::LaunchList;
use super::{Arg, Arguments, Backlog, Grid, Kernel, LaunchSlot, Queue};
use crate::compile::{ParamKind, Signature};
use crate::error::Result;

impl Queue {
    /// Runs `kernel` once for each group of `grid`. The arguments are checked and copied.
    ///
    /// # Safety
    /// The kernel stays within its buffers and has no other undefined behaviour with these
    /// arguments, and the launch follows [the rule for queued work](crate#safety).
    pub unsafe fn launch(&self, kernel: &Kernel, grid: &Grid, args: &[Arg<'_>]) -> Result<()> {
        let mut slot = LaunchSlot::default();
        match self.try_launch_into(kernel, grid, args, &mut slot)? {
            Some(backlog) => slot.issue().map(|()| backlog.wait()),
            None => self.submit_launch(kernel, grid, args).map(Backlog::wait),
        }
    }

    /// Does as much of a launch as is allowed under a pin. The caller must then unpin, call
    /// [`LaunchSlot::issue`], and wait for the backlog.
    ///
    /// Returns `None`, having done nothing, if even checking the launch would call a driver or wait
    /// for one. The caller must then unpin and use [`submit_launch`](Self::submit_launch).
    #[inline(always)]
    pub(crate) fn try_launch_into(
        &self,
        kernel: &Kernel,
        grid: &Grid,
        args: &(impl Arguments + ?Sized),
        slot: &mut LaunchSlot,
    ) -> Result<Option<Backlog>> {
        self.check_device(kernel.0.device_id).map_err(|error| kernel.name_in(error))?;
        // For a kernel with no signature, a driver prepares a variant to suit `args`.
        if self.has_driver() && matches!(kernel.entry().signature, Signature::Unknown) {
            return Ok(None);
        }
        kernel.with_signature(args, |kernel| {
            let append = |list: &mut LaunchList| list.push(kernel, grid, args, &mut NoParameters);
            // SAFETY: `push` checks the launch and holds its objects.
            unsafe { self.try_push_launch(slot, append) }
        })
    }

    /// Submits a launch on any queue. This can block, so the thread must not be pinned.
    #[inline(never)]
    pub(crate) fn submit_launch(
        &self,
        kernel: &Kernel,
        grid: &Grid,
        args: &(impl Arguments + ?Sized),
    ) -> Result<Backlog> {
        self.check_device(kernel.0.device_id).map_err(|error| kernel.name_in(error))?;
        kernel.with_signature(args, |kernel| {
            let mut words = BufferWords::compute(kernel, args);
            let append = |list: &mut LaunchList| list.push(kernel, grid, args, &mut words);
            // SAFETY: `push` checks the launch and holds its objects.
            unsafe { self.push_and_issue_launch(append) }
        })
    }
}

impl Kernel {
    /// Calls `launch` with this kernel. If its signature is unknown, passes a variant with the
    /// signature that `args` imply instead.
    #[inline(always)]
    pub(super) fn with_signature<T>(
        &self,
        args: &(impl Arguments + ?Sized),
        launch: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let variant = match &self.0.variants {
            None => None,
            Some(variants) => Some(
                self.variant(variants, args.count(), |index| args.get(index).map(implied_param))
                    .map_err(|error| self.name_in(error))?,
            ),
        };
        launch(variant.as_ref().unwrap_or(self))
    }
}

/// The kind and size of parameter that `arg` implies.
fn implied_param(arg: Arg<'_>) -> (ParamKind, u16) {
    match arg {
        Arg::Buffer(..) | Arg::Null => (ParamKind::Buffer, 8),
        Arg::I32(_) => (ParamKind::Signed, 4),
        Arg::F32(_) => (ParamKind::Float, 4),
        Arg::F64(_) => (ParamKind::Float, 8),
        Arg::Bytes(bytes) if matches!(bytes.len(), 1 | 2 | 4) => {
            (ParamKind::Unsigned, bytes.len() as u16)
        }
        _ => (ParamKind::Signed, 8),
    }
}
