//! The short way onto a driver's stream.
//!
//! A driver already has a queue, so while nothing ahead has to happen on the host, the submitter
//! hands its command straight over. The batch then only holds what the command uses, until someone
//! has seen it finish: a caller that syncs, or else a reaper that looks in every millisecond.

use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use super::batch::{Command, Purpose};
use super::state::{Core, Guard};
use super::{Backlog, Queue};
use crate::backend::{DriverStream, Marker};
use crate::error::{ErrorKind, Result};
use crate::runtime::signal::Timeline;
use crate::runtime::trace;
use crate::threads::sync::locked;
use crate::threads::workers::{Next, Task};

const REAP_EVERY: Duration = Duration::from_millis(1);

/// The right to give the driver one command. A runner takes this lock too, once it has a batch,
/// and so knows that all which the batch accounts for has reached the driver.
pub struct Direct<'a> {
    core: &'a Arc<Core>,
    pub driver: &'a dyn DriverStream,
    /// Room for a launch's arguments, since the driver is not called under the queue's lock.
    pub words: MutexGuard<'a, Vec<u64>>,
}

impl Queue {
    /// Locks the queue for a submission, and says whether that can go straight to the driver.
    #[inline(always)]
    pub(super) fn admit_direct(&self) -> Result<(Guard<'_>, Option<Direct<'_>>)> {
        let driver =
            (self.core.has_driver && !trace::is_on()).then(|| self.executor.driver()).flatten();
        let direct = driver.map(|driver| Direct {
            core: &self.core,
            driver,
            words: locked(&self.core.issuing),
        });
        let state = self.core.admit()?;
        let direct = direct.filter(|_| state.started >= state.last_deferred);
        Ok((state, direct))
    }
}

impl Direct<'_> {
    /// Counts a command, whose objects the open batch now holds, and calls `start` with the queue
    /// unlocked. If the driver refuses the command, so do we, and the queue goes on.
    pub fn issue(
        self,
        mut state: Guard<'_>,
        start: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Backlog> {
        state.count_started();
        let backlog = self.core.commit(state);
        self.refusable(start(&self)).map(|()| backlog)
    }

    /// Passes on what the driver said. Only a fault, which is of earlier work, fails the queue.
    pub fn refusable<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| {
            if error.kind() == ErrorKind::DeviceFault {
                self.core.fail(error);
            }
        })
    }

    /// Queues the raising of `signal` once `marker` is reached, without holding up later commands.
    pub fn signal_at(
        self,
        purpose: Purpose,
        marker: Arc<dyn Marker>,
        signal: &Arc<Timeline>,
        value: u64,
    ) -> Result<Backlog> {
        let (mut state, signal) = (self.core.admit()?, signal.clone());
        if state.started >= state.last_deferred {
            signal.promise_at(value, &marker);
            state.open.commands.push_back(Command::Signal {
                signal,
                value,
                purpose,
                after: Some(marker),
            });
            state.count_started();
        } else {
            // Another thread has deferred a command meanwhile, which the marker does not cover.
            state.push_signal(signal, value, purpose);
        }
        Ok(self.core.commit(state))
    }
}

/// Sees to it that a stream which nobody waits for still gets flushed and has its objects
/// released. It sleeps rather than spins, as the driver's own threads may need the cores.
pub struct Reaper(pub Arc<Core>);

impl Task for Reaper {
    fn tag(&self) -> u64 {
        self.0.id
    }

    fn run(self: Arc<Self>) -> Next {
        let (core, mut seen) = (&self.0, None);
        loop {
            let mut state = core.state.lock();
            let stalled = seen.replace(state.completed) == Some(state.completed);
            if stalled && state.can_run() {
                state = core.drive(state, u64::MAX);
            } else if stalled && (!state.is_pending() || state.blocked.is_some()) {
                state.reaping = false;
                return Next::Nothing;
            }
            core.leave(state);
            std::thread::sleep(REAP_EVERY);
        }
    }
}
