//! How a caller waits for a queue: by running it, by helping the thread that does, or by sleeping.

use std::sync::Arc;

use super::Queue;
use super::batch::{Command, ScopedCall};
use super::state::{Core, Guard, QueueSet, State};
use crate::backend::Side;
use crate::error::{Error, ErrorKind, Result, bail, catch_panic, error};
use crate::runtime::callback;
use crate::threads::sync::Deadline;
use crate::threads::sync::atomic::Ordering::Relaxed;
use crate::threads::workers::scheduler;

impl Core {
    #[inline]
    pub fn sync(self: &Arc<Self>, deadline: Deadline) -> Result<()> {
        self.drain(deadline, |state| self.check(state))?
    }

    /// Waits for the commands submitted so far, and then calls `inspect`. Unlike a sync, this does
    /// not count a failure as reported.
    #[inline]
    fn drain<T>(
        self: &Arc<Self>,
        deadline: Deadline,
        inspect: impl FnOnce(&State) -> T,
    ) -> Result<T> {
        if callback::is_inside() && !deadline.has_passed() {
            callback::refuse_blocking("sync")?;
        }
        let state = self.finish(self.state.lock(), deadline)?;
        let seen = inspect(&state);
        self.leave(state);
        Ok(seen)
    }

    /// Waits for the commands submitted so far. The caller must [`leave`](Self::leave) afterwards.
    #[inline]
    fn finish<'a>(
        self: &'a Arc<Self>,
        mut state: Guard<'a>,
        deadline: Deadline,
    ) -> Result<Guard<'a>> {
        let goal = state.cpu.submitted();
        if !deadline.is_never() {
            // A kernel could overrun the deadline, so a worker must run the queue. The fence makes
            // sure that one is scheduled, even if all the commands are with a driver.
            state.cpu.push_fence();
            self.leave(state);
            state = self.state.lock();
        } else if !state.cpu.can_swap_batches() {
            // Other threads may add to the open batch before it runs. Do not wait for their work.
            state.cpu.push_fence();
        }
        while state.cpu.completed() < goal {
            if deadline.is_never() && state.cpu.can_run() {
                state = self.run_batch(state, goal);
            } else if deadline.is_never() {
                state = self.wait_for_change(state);
            } else if deadline.has_passed() {
                let reason = state.cpu.blocker().map_or("", |_| ", which waits for a signal");
                drop(state);
                scheduler().hurry();
                bail!(Timeout, "timed out waiting for {}{reason}", self.label);
            } else {
                state.wait_with(deadline, scheduler().hurry_repeatedly());
                state = self.state.lock();
            }
        }
        Ok(state)
    }

    /// Waits while the queue is blocked, or while another thread runs it. In the second case this
    /// thread helps with the queue's parallel loops.
    fn wait_for_change<'a>(&'a self, state: Guard<'a>) -> Guard<'a> {
        if state.cpu.blocker().is_some() {
            state.wait_with(Deadline::NEVER, scheduler().hurry_repeatedly());
        } else {
            state.wait_with(Deadline::NEVER, scheduler().join_as_guest(self.id));
        }
        self.state.lock()
    }

    /// Makes a submitter wait until the open batch has room, or until the queue blocks.
    #[cold]
    pub fn throttle(self: Arc<Self>) {
        if callback::is_inside() {
            return;
        }
        let mut state = self.state.lock();
        while state.cpu.must_throttle() {
            state = if state.cpu.swap_batches() {
                state.notify_and_relock()
            } else if state.cpu.can_run() {
                self.run_batch(state, u64::MAX)
            } else {
                self.wait_for_change(state)
            };
        }
        self.leave(state);
    }

    pub fn reset(self: &Arc<Self>) -> Result<()> {
        callback::refuse_blocking("reset a queue")?;
        let mut state = self.state.lock();
        // A failed queue skips its waits and takes no new commands, so this loop ends.
        while state.failure.is_some() && state.cpu.is_pending() {
            state = self.finish(state, Deadline::NEVER)?;
        }
        if let Some(fault) = state.error().filter(|error| error.kind() == ErrorKind::DeviceFault) {
            return Err(fault.clone().context("a device fault cannot be reset"));
        }
        // Still under the lock, so that no new wait on this queue can see the old failure.
        if let Some(failure) = state.failure.take() {
            failure.signals.iter().for_each(|signal| signal.clear_failure(self.id));
        }
        self.set.unreported.lock().remove(&self.id);
        self.leave(state);
        Ok(())
    }
}

impl QueueSet {
    /// Waits for every queue, even after one has failed, and returns the first failure.
    #[inline]
    pub fn sync(&self, default: &Queue, deadline: Deadline) -> Result<()> {
        if self.made.load(Relaxed) == 1 {
            return default.core.sync(deadline);
        }
        let failures = self.drain(deadline)?;
        let mut unreported = self.unreported.lock();
        failures.iter().for_each(|(id, _)| drop(unreported.remove(id)));
        let first = failures.into_iter().next().or_else(|| unreported.pop_first());
        first.map_or(Ok(()), |(_, failure)| Err(failure))
    }

    /// Waits for every queue, and lists the failures by queue id, without counting them as
    /// reported.
    pub fn drain(&self, deadline: Deadline) -> Result<Vec<(u64, Error)>> {
        let mut failures = Vec::new();
        for queue in self.each() {
            let failure = queue.drain(deadline, |state| state.error().cloned())?;
            failures.extend(failure.map(|failure| (queue.id, failure)));
        }
        Ok(failures)
    }
}

impl Queue {
    /// Copies after the commands submitted so far, and waits for the copy. Its error goes straight
    /// to the caller, so only a fault fails the queue. On an idle queue no other thread is
    /// involved.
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
            // SAFETY: the caller promises that both sides are valid.
            let copy = || catch_panic(|| unsafe { self.executor.copy(destination, source, size) });
            match outcome.insert(failure.cloned().map_or_else(copy, Err)) {
                Err(fault) if fault.kind() == ErrorKind::DeviceFault => Err(fault.clone()),
                _ => Ok(()),
            }
        };
        ScopedCall::scope(&mut copy, |call| {
            let mut state = self.core.state.lock();
            self.core.check(&state)?;
            state.activate();
            state.cpu.push(Command::Scoped(call));
            self.core.finish(state, Deadline::NEVER).map(|state| self.core.leave(state))
        })?;
        outcome.unwrap_or_else(|| {
            Err(error!(Internal, "the queue finished without running a read or write"))
        })
    }
}
