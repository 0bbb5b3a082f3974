//! How the host waits for a queue: by running it, by helping whoever does, or by sleeping.

use std::sync::Arc;

use super::Queue;
use super::batch::{Command, Turn};
use super::state::{Core, Guard, State};
use crate::backend::Side;
use crate::error::{Error, ErrorKind, Result, bail, contain, error};
use crate::runtime::callback;
use crate::threads::sync::Deadline;
use crate::threads::workers;

impl Core {
    #[inline]
    pub fn sync(self: &Arc<Self>, deadline: Deadline) -> Result<()> {
        self.settle(deadline, |state| self.check(state))?
    }

    /// Waits for all that has been submitted, and then calls `look`. A failure is not thereby heard.
    #[inline]
    pub fn settle<T>(
        self: &Arc<Self>,
        deadline: Deadline,
        look: impl FnOnce(&State) -> T,
    ) -> Result<T> {
        if callback::is_inside() && !deadline.has_passed() {
            callback::refuse_blocking("sync")?;
        }
        let state = self.finish(self.state.lock(), deadline)?;
        let seen = look(&state);
        self.leave(state);
        Ok(seen)
    }

    /// Waits for all that has been submitted. The caller must [`leave`](Self::leave) afterwards.
    #[inline]
    fn finish<'a>(
        self: &'a Arc<Self>,
        mut state: Guard<'a>,
        deadline: Deadline,
    ) -> Result<Guard<'a>> {
        let goal = state.submitted;
        if !deadline.is_never() {
            // This thread will not run it, and a driver's work has no worker until there is a fence.
            state.push_fence();
            self.leave(state);
            state = self.state.lock();
        } else if !state.can_promote() {
            state.push_fence();
        }
        while state.completed < goal {
            if deadline.is_never() && state.can_run() {
                state = self.drive(state, goal);
            } else if deadline.is_never() {
                state = self.stand_by(state);
            } else if deadline.has_passed() {
                let reason =
                    if state.blocked.is_some() { ", which waits for a signal" } else { "" };
                drop(state);
                workers::get().hurry();
                bail!(Timeout, "timed out waiting for {}{reason}", self.label);
            } else {
                state.wait_with(deadline, || {
                    workers::get().hurry();
                    false
                });
                state = self.state.lock();
            }
        }
        Ok(state)
    }

    /// Waits for a change while another thread has the queue, helping with its grids meanwhile.
    fn stand_by<'a>(&'a self, state: Guard<'a>) -> Guard<'a> {
        let workers = workers::get();
        if state.blocked.is_some() {
            state.wait_with(Deadline::NEVER, || {
                workers.hurry();
                false
            });
        } else {
            state.wait_with(Deadline::NEVER, workers.guest(self.id));
        }
        self.state.lock()
    }

    /// Slows a submitter until the open batch has room, for as long as the queue makes progress.
    #[cold]
    pub fn throttle(self: Arc<Self>) {
        if callback::is_inside() {
            return;
        }
        let mut state = self.state.lock();
        while state.open.is_full() && state.blocked.is_none() {
            state = if state.promote() {
                state.notify_and_stay()
            } else if state.can_run() {
                self.drive(state, u64::MAX)
            } else {
                self.stand_by(state)
            };
        }
        self.leave(state);
    }

    pub fn reset(self: &Arc<Self>) -> Result<()> {
        callback::refuse_blocking("reset a queue")?;
        let mut state = self.state.lock();
        // Skipping never blocks, and a failed queue takes no new commands, so this ends.
        while state.failure.is_some() && state.is_pending() {
            state = self.finish(state, Deadline::NEVER)?;
        }
        if let Some(fault) =
            state.failure.as_ref().filter(|failure| failure.kind() == ErrorKind::DeviceFault)
        {
            return Err(fault.clone().context("a device fault cannot be reset"));
        }
        // Still under the lock, so that no new wait on this queue can see the old failure.
        state.failed_signals.drain(..).for_each(|signal| signal.forgive(self.id));
        state.failure = None;
        self.set.unheard.lock().remove(&self.id);
        self.leave(state);
        Ok(())
    }
}

impl Queue {
    /// Copies after the commands submitted so far, and waits for it. The caller hears of a failure
    /// at once, so it does not fail the queue. On an idle queue this involves no other thread.
    ///
    /// # Safety
    /// Both sides are valid for `size` bytes.
    pub(in crate::runtime) unsafe fn copy_now(
        &self,
        destination: Side<'_>,
        source: Side<'_>,
        size: usize,
    ) -> Result<()> {
        callback::refuse_blocking("read or write a buffer")?;
        if size == 0 {
            return self.core.check(&self.core.state.lock());
        }
        let mut outcome = None;
        let mut copy = |failure: Option<&Error>| {
            // SAFETY: the caller vouches for both sides.
            let copy = || contain(|| unsafe { self.executor.copy(destination, source, size) });
            match outcome.insert(failure.cloned().map_or_else(copy, Err)) {
                Err(fault) if fault.kind() == ErrorKind::DeviceFault => Err(fault.clone()),
                _ => Ok(()),
            }
        };
        Turn::scope(&mut copy, |turn| {
            let mut state = self.core.state.lock();
            self.core.check(&state)?;
            self.core.equip(&mut state);
            state.push(Command::Turn(turn));
            self.core.finish(state, Deadline::NEVER).map(|state| self.core.leave(state))
        })?;
        outcome.unwrap_or_else(|| Err(error!(Internal, "a transfer was lost")))
    }
}
