//! All the queues of one device: syncing them together, and cancelling their waits when it closes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::Queue;
use super::batch::Purpose;
use super::state::{Blocker, Core};
use crate::error::{Error, Result, error};
use crate::threads::sync::{Deadline, Lock};

pub struct QueueSet {
    pub device_id: u64,
    pub device_name: String,
    closed: AtomicBool,
    /// How many queues have ever been made.
    made: AtomicU64,
    /// After closing: where the search for a queue that still moves takes up again.
    last_moving: AtomicU64,
    /// How many calls for a look at all the queues are unanswered. The first caller answers all.
    sweeps: AtomicU64,
    /// A queue is here until its handles are gone and its work is done.
    queues: Lock<BTreeMap<u64, Weak<Core>>>,
    /// The failures that no call has returned, by queue, so that freeing a queue cannot hide one.
    pub(super) unheard: Lock<BTreeMap<u64, Error>>,
}

impl QueueSet {
    pub fn new(device_id: u64, device_name: String) -> Arc<Self> {
        Arc::new(Self {
            device_id,
            device_name,
            closed: AtomicBool::new(false),
            made: AtomicU64::new(0),
            last_moving: AtomicU64::new(0),
            sweeps: AtomicU64::new(0),
            queues: Lock::default(),
            unheard: Lock::default(),
        })
    }

    pub(super) fn next_label(&self) -> Arc<str> {
        match self.made.fetch_add(1, Ordering::Relaxed) {
            0 => format!("{} default queue", self.device_name).into(),
            number => format!("{} queue {number}", self.device_name).into(),
        }
    }

    pub(super) fn add(&self, queue: &Arc<Core>) {
        self.queues.lock().insert(queue.id, Arc::downgrade(queue));
    }

    pub(super) fn remove(&self, id: u64) {
        self.queues.lock().remove(&id);
    }

    /// The queues, oldest first, with no lock held between them.
    pub(super) fn each(&self) -> impl Iterator<Item = Arc<Core>> {
        self.each_from(0)
    }

    fn each_from(&self, first: u64) -> impl Iterator<Item = Arc<Core>> {
        let last = self.queues.lock().last_key_value().map_or(0, |(&id, _)| id);
        let from = move |id: u64| {
            self.queues
                .lock()
                .range(id..)
                .take_while(|&(&id, _)| id <= last)
                .find_map(|(_, queue)| queue.upgrade())
        };
        std::iter::successors(from(first), move |queue| from(queue.id + 1))
    }

    /// Waits for every queue, even past a failed one, and returns the first failure.
    #[inline]
    pub fn sync(&self, default: &Queue, deadline: Deadline) -> Result<()> {
        if self.made.load(Ordering::Relaxed) == 1 {
            return default.core.sync(deadline);
        }
        let failures = self.settle(deadline)?;
        let mut unheard = self.unheard.lock();
        failures.iter().for_each(|(id, _)| drop(unheard.remove(id)));
        let first = failures.into_iter().next().or_else(|| unheard.pop_first());
        first.map_or(Ok(()), |(_, failure)| Err(failure))
    }

    /// Waits for every queue, and lists those that have failed. They do not thereby count as heard.
    pub fn settle(&self, deadline: Deadline) -> Result<Vec<(u64, Error)>> {
        let mut failures = Vec::new();
        for queue in self.each() {
            let failure = queue.settle(deadline, |state| state.failure.clone())?;
            failures.extend(failure.map(|failure| (queue.id, failure)));
        }
        Ok(failures)
    }

    pub fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        self.sweep();
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::SeqCst)
    }

    /// What the runner of `queue` does whenever it stops, once the device is closed. A queue that
    /// still moves will come here in its turn, so only the last has to look at all the others.
    #[cold]
    pub(super) fn note_stop(&self, queue: &Arc<Core>) {
        let own = Look::at(queue.clone());
        if own.is_unpromised() {
            return own.cancel();
        }
        if self.sweeps.load(Ordering::SeqCst) > 0 {
            return self.sweep();
        }
        let mut queues =
            self.each_from(self.last_moving.load(Ordering::Relaxed)).chain(self.each());
        match queues.find(|queue| Look::at(queue.clone()).moving) {
            Some(queue) => self.last_moving.store(queue.id, Ordering::Relaxed),
            None => self.sweep(),
        }
    }

    /// Has one thread at a time cancel waits. Each queue that it cancels stops at once, and would
    /// otherwise look at all the others again.
    fn sweep(&self) {
        let mut calls = u64::from(self.sweeps.fetch_add(1, Ordering::SeqCst) == 0);
        while calls > 0 {
            self.cancel_hopeless_waits();
            calls = self.sweeps.fetch_sub(calls, Ordering::SeqCst) - calls;
        }
    }

    /// Cancels each wait for a value that no submitted command sets. One that is promised is given
    /// time for as long as any queue here still moves, since "work that can run finishes".
    #[cold]
    fn cancel_hopeless_waits(&self) {
        let seen: Vec<_> = self.each().map(Look::at).collect();
        let stuck = seen.iter().all(|then| {
            let now = Look::at(then.queue.clone());
            !then.moving && !now.moving && then.stops == now.stops && !then.is_unpromised()
        });
        seen.iter().filter(|look| stuck || look.is_unpromised()).for_each(Look::cancel);
    }
}

/// A queue of a closed device, as it was at one moment.
struct Look {
    queue: Arc<Core>,
    /// The caller's wait at its head.
    blocker: Option<Blocker>,
    moving: bool,
    stops: u64,
}

impl Look {
    fn at(queue: Arc<Core>) -> Self {
        let state = queue.state.lock();
        let blocker = state.blocked.clone().filter(|blocker| blocker.purpose == Purpose::Caller);
        let (moving, stops) = (state.is_pending() && blocker.is_none(), state.stops);
        drop(state);
        Self { queue, blocker, moving, stops }
    }

    fn is_unpromised(&self) -> bool {
        self.blocker.as_ref().is_some_and(|blocker| !blocker.signal.is_promised(blocker.value))
    }

    /// Fails the queue, if it is still at the same wait.
    fn cancel(&self) {
        let Self { queue, blocker: Some(blocker), stops, .. } = self else { return };
        let mut state = queue.state.lock();
        if state.blocked.is_some()
            && state.stops == *stops
            && blocker.signal.value() < blocker.value
        {
            let label = &queue.label;
            state.failure = Some(error!(
                Cancelled,
                "{label} was waiting for a signal to reach {} when its device was closed",
                blocker.value
            ));
            blocker.signal.forget(blocker.value, &**queue);
            queue.unblock(state);
        }
    }
}
