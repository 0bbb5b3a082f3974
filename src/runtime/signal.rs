//! Timeline signals: counters that never decrease, which order queues and the host.
//!
//! A queue that must wait registers as a [`Waiter`] and gives up its thread, so waiting holds up no
//! other queue.
//!
//! A value is *promised* while a submitted command that sets it has yet to run. A wait for a value
//! ends in one of three ways:
//!
//! 1. It succeeds once the counter is at least the value.
//! 2. It fails with a queue's error, if that queue skipped a command that would have set the value,
//!    and has not been reset since.
//! 3. It is cancelled if the signal has been freed and the value is not promised.
//!
//! Lock order: a queue's lock, then a signal's. So queues are woken with the signal unlocked.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::callback;
use crate::backend::Marker;
use crate::error::{Error, Result, bail, error};
use crate::threads::sync::atomic::{AtomicU64, Ordering};
use crate::threads::sync::{Deadline, Monitor, MonitorGuard};
use crate::threads::workers::{Task, scheduler};

/// A 64-bit counter from 0, which the host or any queue of any device can set and wait for.
///
/// Dropping it cancels the waits for values that no submitted command will set.
#[derive(Default)]
pub struct Signal(Arc<Timeline>);

impl Signal {
    /// A signal whose value is 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// The present value.
    pub fn value(&self) -> u64 {
        self.0.value()
    }

    /// Raises the counter to `value`. A lower value does nothing.
    pub fn set(&self, value: u64) {
        self.0.set(value);
    }

    /// Waits until the value is at least `value`, or the queue that would have set it has failed.
    pub fn wait(&self, value: u64, timeout: Option<Duration>) -> Result<()> {
        self.0.wait(value, timeout)
    }

    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.0
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_freed = true;
        self.0.wake_all(state);
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Signal({})", self.value())
    }
}

/// Something that can wait without a thread: a queue.
pub trait Waiter: Send + Sync {
    /// Called when the wait has succeeded or failed. The caller must run or schedule the result.
    #[must_use]
    fn wake(self: Arc<Self>) -> Option<Arc<dyn Task>>;
}

/// The state of a signal, which queued commands keep alive after the [`Signal`] is dropped.
#[derive(Default)]
pub struct Timeline {
    /// Written under the lock.
    value: AtomicU64,
    /// The highest value that has ever been promised.
    promised: AtomicU64,
    /// How many promises are outstanding. With none, `promised` means nothing: its command may have
    /// been skipped by a queue that has since been reset.
    promises: AtomicU64,
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    /// Sorted by value. Waits that succeed or fail are thus at the front, and cancelled ones at the
    /// back.
    waiters: VecDeque<(u64, Arc<dyn Waiter>)>,
    /// Each failed queue's error, keyed by the highest value that the queue skipped, and then its
    /// id.
    failures: BTreeMap<(u64, u64), Error>,
    /// That highest value, keyed by the queue's id.
    highest: BTreeMap<u64, u64>,
    /// Promised values, each with the marker at which a driver's stream reaches it, so that another
    /// stream can wait on the device. The command that sets the value owns the marker.
    markers: VecDeque<(u64, Weak<dyn Marker>)>,
    /// Whether the [`Signal`] has been dropped, so that no more can be promised.
    is_freed: bool,
}

impl State {
    /// Removes a queue's failure, and returns the highest value that the queue skipped.
    fn clear_failure(&mut self, queue: u64) -> Option<u64> {
        let highest = self.highest.remove(&queue)?;
        self.failures.remove(&(highest, queue));
        Some(highest)
    }
}

impl Timeline {
    pub fn value(&self) -> u64 {
        self.value.load(Ordering::Acquire)
    }

    pub fn set(&self, value: u64) {
        let state = self.state.lock();
        if value > self.value() {
            self.value.store(value, Ordering::Release);
            self.wake_all(state);
        }
    }

    pub fn wait(&self, value: u64, timeout: Option<Duration>) -> Result<()> {
        if timeout != Some(Duration::ZERO) {
            callback::refuse_blocking("wait for a signal")?;
        }
        if self.value() >= value {
            return Ok(());
        }
        let deadline = Deadline::after(timeout);
        loop {
            scheduler().hurry();
            let expired = deadline.has_passed();
            let state = self.state.lock();
            if let Some(outcome) = self.outcome(&state, value) {
                return outcome;
            }
            if expired {
                bail!(
                    Timeout,
                    "timed out waiting for a signal to reach {value}; it is at {}",
                    self.value()
                );
            }
            // Keep hurrying the workers: the queue that sets the value may become ready later.
            state.wait_with(deadline, scheduler().hurry_repeatedly());
        }
    }

    /// Each promise must end in one call of [`set_promised`](Self::set_promised) or
    /// [`fail`](Self::fail).
    pub(super) fn promise(&self, value: u64) {
        self.promised.fetch_max(value, Ordering::Relaxed);
        self.promises.fetch_add(1, Ordering::Relaxed);
    }

    /// Sets a value that was promised. The caller must run or schedule the result, which is a queue
    /// that this has woken.
    #[must_use]
    pub(super) fn set_promised(&self, value: u64) -> Option<Arc<dyn Task>> {
        let state = self.state.lock();
        self.value.store(value.max(self.value()), Ordering::Release);
        self.promises.fetch_sub(1, Ordering::Release);
        self.wake_all_but_one(state)
    }

    /// Promises `value` for when a driver reaches `marker`.
    pub(super) fn promise_at(&self, value: u64, marker: &Arc<dyn Marker>) {
        self.promise(value);
        let mut state = self.state.lock();
        while state.markers.front().is_some_and(|(_, marker)| marker.strong_count() == 0) {
            state.markers.pop_front();
        }
        if state.markers.back().is_none_or(|&(last, _)| last < value) {
            state.markers.push_back((value, Arc::downgrade(marker)));
        }
    }

    /// The first marker at which the signal is at least `value`, and the signal's value there.
    /// `None` if there is none, or if the signal has reached `value`. Drop the marker with no lock
    /// held.
    pub(super) fn marker_for(&self, value: u64) -> Option<(u64, Arc<dyn Marker>)> {
        let state = self.state.lock();
        let (reached, marker) =
            state.markers.get(state.markers.partition_point(|&(reached, _)| reached < value))?;
        (self.value() < value).then(|| Some((*reached, marker.upgrade()?)))?
    }

    pub(super) fn is_promised(&self, value: u64) -> bool {
        self.promises.load(Ordering::Acquire) > 0 && self.promised.load(Ordering::Relaxed) >= value
    }

    /// Returns the outcome of a wait for `value`. If there is none yet, registers `waiter`.
    pub(super) fn poll(
        &self,
        value: u64,
        waiter: &Arc<impl Waiter + 'static>,
    ) -> Option<Result<()>> {
        if self.value() >= value {
            return Some(Ok(()));
        }
        let mut state = self.state.lock();
        let outcome = self.outcome(&state, value);
        if outcome.is_none() {
            let place = state.waiters.partition_point(|&(other, _)| other <= value);
            state.waiters.insert(place, (value, waiter.clone()));
        }
        outcome
    }

    /// Removes a waiter that [`poll`](Self::poll) has registered.
    pub(super) fn remove_waiter(&self, value: u64, waiter: &impl Waiter) {
        let waiters = &mut self.state.lock().waiters;
        let first = waiters.partition_point(|&(other, _)| other < value);
        let mut same_value = waiters.range(first..).take_while(|&&(other, _)| other == value);
        let found = same_value.position(|(_, other)| std::ptr::addr_eq(Arc::as_ptr(other), waiter));
        found.map(|found| waiters.remove(first + found));
    }

    /// Makes waits for up to `value` fail, because `queue` has skipped the command that sets it.
    /// Returns whether this is that queue's first failure on this signal.
    pub(super) fn fail(&self, queue: u64, value: u64, error: &Error) -> bool {
        let mut state = self.state.lock();
        let earlier = state.clear_failure(queue);
        // Drop failures that the counter has passed. A freed queue is never reset, so they would
        // pile up.
        while let Some((&(highest, failed), _)) = state.failures.first_key_value()
            && highest <= self.value()
        {
            state.clear_failure(failed);
        }
        let highest = earlier.map_or(value, |earlier| earlier.max(value));
        state.failures.insert((highest, queue), error.clone());
        state.highest.insert(queue, highest);
        self.promises.fetch_sub(1, Ordering::Release);
        self.wake_all(state);
        earlier.is_none()
    }

    /// Removes the failure of a queue that has been reset.
    pub(super) fn clear_failure(&self, queue: u64) {
        self.state.lock().clear_failure(queue);
    }

    fn outcome(&self, state: &State, value: u64) -> Option<Result<()>> {
        if self.value() >= value {
            return Some(Ok(()));
        }
        let failure = state.failures.range((value, 0)..).next().map(|(_, error)| error.clone());
        let is_freed = state.is_freed && !self.is_promised(value);
        failure
            .or_else(|| {
                is_freed
                    .then(|| error!(Cancelled, "the signal was freed before it reached {value}"))
            })
            .map(Err)
    }

    /// Unlocks, and wakes every thread and queue whose wait has an outcome.
    fn wake_all<'a>(&'a self, state: MonitorGuard<'a, State>) {
        scheduler().schedule_any(self.wake_all_but_one(state));
    }

    /// As [`wake_all`](Self::wake_all), but leaves one queue for the caller to run or schedule.
    fn wake_all_but_one<'a>(&'a self, mut state: MonitorGuard<'a, State>) -> Option<Arc<dyn Task>> {
        let mut kept = None;
        loop {
            let is_over = |waiter: Option<&(u64, _)>| {
                waiter.is_some_and(|&(value, _)| self.outcome(&state, value).is_some())
            };
            let over = match state.waiters.front() {
                first if is_over(first) => state.waiters.pop_front(),
                _ if is_over(state.waiters.back()) => state.waiters.pop_back(),
                _ => None,
            };
            let more = !state.waiters.is_empty();
            state.notify();
            let Some((_, waiter)) = over else { return kept };
            scheduler().schedule_any(std::mem::replace(&mut kept, waiter.wake()));
            if !more {
                return kept;
            }
            state = self.state.lock();
        }
    }
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::*;

    #[test]
    fn failures_that_the_value_has_passed_do_not_pile_up() {
        let timeline = Timeline::default();
        for queue in 1..100 {
            timeline.promise(queue);
            timeline.fail(queue, queue, &error!(Io, "queue {queue} failed"));
            assert!(timeline.wait(queue, None).is_err());
            timeline.set(queue);
        }
        assert_eq!(timeline.state.lock().failures.len(), 1);
    }
}
