//! A driver's state machine: commands that go to a driver's stream, and are retired afterwards.
//!
//! A driver has a queue of its own, so a submitter *issues* its command, which means that it makes
//! the driver call itself. The open batch then only holds the objects that the command uses. A
//! command that needs the host first (a callback, a wait that the driver cannot do, a staged copy)
//! is *deferred* to the runner of the [CPU's machine](super::cpu), and so are the commands after
//! it, until the runner has caught up.
//!
//! The runner also *retires* commands: it waits for a marker or for the whole stream, and then
//! releases their objects. A caller that syncs does that. If none does, the poller does it.
//!
//! # States
//!
//! | From | Event | To |
//! |---|---|---|
//! | Inactive | [`activate`](DriverState::activate), before a submission | Direct |
//! | Direct | [`count_issued`](DriverState::count_issued): a command is issued | Direct |
//! | Direct, Deferred | a command is pushed to the CPU's machine | Deferred |
//! | Deferred | [`catch_up`](DriverState::catch_up): the runner has issued the last one | Direct |
//! | Direct | [`deactivate`](DriverState::deactivate): the runner has retired the last one | Inactive |
//!
//! The machine is Inactive while it has no `executor`, Direct while `issued` equals the number of
//! commands submitted, and otherwise Deferred.
//!
//! # Invariants
//!
//! 1. The driver gets commands in the order of their numbers. A submitter issues one only in the
//!    Direct state, and holds the [issue lock](Driver::lock) from before it numbers the command
//!    until the driver call has returned.
//! 2. A runner that has taken a batch passes through the issue lock before it does anything else.
//!    So every issued command of the batch has reached the driver before the runner waits for it.
//! 3. A queue with pending commands is not Inactive. So its stream outlives the work, and is
//!    destroyed by whichever ends last, the work or the queue's last handle.
//! 4. No driver call is made under the queue's spin lock or a handle's pin, and that includes
//!    dropping a marker or the stream. The issue lock is a mutex, on which waiters sleep. It is
//!    taken before the spin lock, and a pinned thread only tries it.

use std::mem;
use std::sync::{Arc, PoisonError, Weak};

use crate::runtime::executor::Executor;
use crate::threads::sync::{Mutex, MutexGuard, assert_may_block};

/// The part of a driver's queue that is outside the spin lock.
pub struct Driver {
    /// See [`DriverStream::takes_addresses`](crate::backend::DriverStream::takes_addresses).
    pub takes_addresses: bool,
    issue_lock: Mutex<Vec<u64>>,
}

/// The issue lock. Its vector is room for a launch's arguments, which the driver cannot read from
/// the open batch once the queue is unlocked.
pub type IssueGuard<'a> = MutexGuard<'a, Vec<u64>>;

impl Driver {
    pub fn new(takes_addresses: bool) -> Self {
        Self { takes_addresses, issue_lock: Mutex::default() }
    }

    /// Takes the issue lock, sleeping while another thread is issuing a command.
    #[inline]
    pub fn lock(&self) -> IssueGuard<'_> {
        assert_may_block();
        self.issue_lock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<IssueGuard<'_>> {
        self.issue_lock.try_lock().ok()
    }
}

/// The part of a driver's queue that is under the spin lock.
pub struct DriverState {
    /// Keeps the stream alive for pending commands, after the queue's handles have been freed.
    executor: Option<Arc<Executor>>,
    /// Where `executor` comes from. The queue's handles own it.
    source: Weak<Executor>,
    /// Commands up to this number have been given to the driver, run on the host or skipped.
    issued: u64,
    /// Whether the queue has a poller, running or scheduled.
    pub has_poller: bool,
}

impl DriverState {
    pub fn new(executor: &Arc<Executor>) -> Self {
        Self { executor: None, source: Arc::downgrade(executor), issued: 0, has_poller: false }
    }

    /// The caller has a handle of the queue.
    pub fn activate(&mut self) {
        if self.executor.is_none() {
            self.executor = self.source.upgrade();
        }
    }

    /// The caller must drop the result after unlocking, since that may destroy the stream.
    #[must_use]
    pub fn deactivate(&mut self) -> Option<Arc<Executor>> {
        self.executor.take()
    }

    /// The executor, for a runner. It is `None` only while no command is pending.
    pub fn executor(&self) -> Option<Arc<Executor>> {
        self.executor.clone()
    }

    /// Whether the command after number `submitted` may be issued.
    #[inline(always)]
    pub fn is_direct(&self, submitted: u64) -> bool {
        self.issued == submitted
    }

    #[inline(always)]
    pub fn count_issued(&mut self) {
        self.issued += 1;
    }

    /// Records that the runner has dealt with every deferred command up to number `end`.
    pub fn catch_up(&mut self, end: u64) {
        self.issued = self.issued.max(end);
    }

    /// Returns whether the caller must schedule a poller, as the queue had none.
    #[inline(always)]
    pub fn claim_poller(&mut self) -> bool {
        !mem::replace(&mut self.has_poller, true)
    }
}
