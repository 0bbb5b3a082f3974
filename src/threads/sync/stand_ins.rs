//! Under loom, a [`Lock`] and a [`Monitor`] made of loom's own mutex and condition variable.
//!
//! The model in `monitor` checks the real pair. Models of the code above them use these, because
//! spinning would multiply the number of schedules beyond what can be explored.

use std::ops::{Deref, DerefMut};

use loom::sync::{Condvar, Mutex, MutexGuard};

use super::{Deadline, NoBlocking, assert_may_block};

pub type Lock<T> = Monitor<T>;
pub type LockGuard<'a, T> = MonitorGuard<'a, T>;

#[derive(Default)]
pub struct Monitor<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Monitor<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), changed: Condvar::new() }
    }

    pub fn lock(&self) -> MonitorGuard<'_, T> {
        let value = self.value.lock().unwrap();
        MonitorGuard { monitor: self, value, no_blocking: NoBlocking::begin() }
    }
}

pub struct MonitorGuard<'a, T> {
    monitor: &'a Monitor<T>,
    value: MutexGuard<'a, T>,
    no_blocking: NoBlocking,
}

impl<T> MonitorGuard<'_, T> {
    pub fn notify(self) {
        self.monitor.changed.notify_all();
    }

    pub fn notify_and_relock(self) -> Self {
        let monitor = self.monitor;
        self.notify();
        monitor.lock()
    }

    /// The deadline is ignored, so that a lost wake-up is always a deadlock.
    pub fn wait(self, _deadline: Deadline) {
        drop(self.no_blocking);
        assert_may_block();
        drop(self.monitor.changed.wait(self.value));
    }

    pub fn wait_with(self, deadline: Deadline, _work: impl FnMut() -> bool) {
        self.wait(deadline);
    }
}

impl<T> Deref for MonitorGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for MonitorGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
