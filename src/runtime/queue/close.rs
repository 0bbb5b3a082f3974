//! Closing a device: work that can run finishes, and waits that can never end are cancelled.
//!
//! Closing does not block, so the decision is made again whenever a queue of a closed device stops.
//! A wait for a value that no submitted command sets is cancelled at once. A wait for a promised
//! value is cancelled only when no queue of the device is moving any more.

use std::sync::Arc;

use super::batch::Purpose;
use super::cpu::Blocker;
use super::state::{Closing, Core, QueueSet};
use crate::error::error;
use crate::threads::sync::atomic::Ordering::{Relaxed, SeqCst};

impl QueueSet {
    pub fn close(&self) {
        self.closing.is_closed.store(true, SeqCst);
        self.sweep();
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.closing.is_closed.load(SeqCst)
    }

    /// Cancels the waits that only `queue`, which has just stopped, could have ended. Any queue
    /// that is still moving will call this later, so only the last one to stop has to sweep.
    #[cold]
    pub(super) fn cancel_after_stop(&self, queue: &Arc<Core>) {
        let Closing { last_moving, sweeps, .. } = &self.closing;
        let own = Snapshot::of(queue.clone());
        if own.is_unpromised() {
            return own.cancel();
        }
        if sweeps.load(SeqCst) > 0 {
            return self.sweep();
        }
        let mut queues = self.each_from(last_moving.load(Relaxed)).chain(self.each());
        match queues.find(|queue| Snapshot::of(queue.clone()).is_moving) {
            Some(queue) => last_moving.store(queue.id, Relaxed),
            None => self.sweep(),
        }
    }

    /// Examines all the queues, on one thread at a time. Every cancelled queue stops and requests
    /// another sweep, so the cost would be quadratic if requests were not merged.
    fn sweep(&self) {
        let sweeps = &self.closing.sweeps;
        let mut requests = u64::from(sweeps.fetch_add(1, SeqCst) == 0);
        while requests > 0 {
            self.cancel_endless_waits();
            requests = sweeps.fetch_sub(requests, SeqCst) - requests;
        }
    }

    #[cold]
    fn cancel_endless_waits(&self) {
        let snapshots: Vec<_> = self.each().map(Snapshot::of).collect();
        // The snapshots are of different moments. If a second round shows no change, there was a
        // moment at which all of them were true.
        let is_deadlocked = snapshots.iter().all(|then| {
            let now = Snapshot::of(then.queue.clone());
            !then.is_moving && !now.is_moving && then.stops == now.stops && !then.is_unpromised()
        });
        let endless = snapshots.iter().filter(|queue| is_deadlocked || queue.is_unpromised());
        endless.for_each(Snapshot::cancel);
    }
}

/// A queue of a closed device, as it was at one moment.
struct Snapshot {
    queue: Arc<Core>,
    /// The wait at its head, unless that is one of the runtime's own, which always end.
    blocker: Option<Blocker>,
    is_moving: bool,
    stops: u64,
}

impl Snapshot {
    fn of(queue: Arc<Core>) -> Self {
        let state = queue.state.lock();
        let blocker = state.cpu.blocker().filter(|wait| wait.purpose == Purpose::Caller).cloned();
        let (is_moving, stops) = (state.cpu.is_pending() && blocker.is_none(), state.cpu.stops());
        drop(state);
        Self { queue, blocker, is_moving, stops }
    }

    /// Whether the queue waits for a value that no submitted command sets.
    fn is_unpromised(&self) -> bool {
        self.blocker.as_ref().is_some_and(|blocker| !blocker.signal.is_promised(blocker.value))
    }

    /// Fails the queue, if it is still at the same wait.
    fn cancel(&self) {
        let Self { queue, blocker: Some(Blocker { signal, value, .. }), stops, .. } = self else {
            return;
        };
        let state = queue.state.lock();
        if state.cpu.blocker().is_some() && state.cpu.stops() == *stops && signal.value() < *value {
            let label = &queue.label;
            let error = error!(
                Cancelled,
                "{label} was waiting for a signal to reach {value} when its device was closed"
            );
            queue.set_failure(state, error);
        }
    }
}
