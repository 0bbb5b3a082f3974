//! What submitters, runners and waiters of one queue share, and the rules for changing it.
//!
//! The rule that keeps a queue moving: whenever it [can run](State::can_run), it is either
//! scheduled with the workers, or a thread in `wait` is about to run or schedule it.

use std::sync::{Arc, Mutex, Weak};

use super::batch::{Batch, Command, Purpose};
use super::direct::Reaper;
use super::run::Runner;
use super::{Backlog, Executor, QueueSet};

use crate::error::{Error, ErrorKind, Result, bail};
use crate::runtime::callback;
use crate::runtime::signal::{Timeline, Waiter};
use crate::runtime::transfer::Transfer;
use crate::threads::sync::{Monitor, MonitorGuard};
use crate::threads::workers::{self, Task};

/// How much may pile up where the submitter cannot be made to wait, besides the command at the head.
const MAX_PENDING: u64 = 1 << 20;
const MAX_WORDS: usize = 32 << 20;
/// Newly allocated memory is released in steps of about this size, not with its whole batch.
const FENCE_BYTES: usize = 1 << 20;

pub struct Core {
    pub id: u64,
    pub set: Arc<QueueSet>,
    pub state: Monitor<State>,
    /// The queue's handles own it, and so does the runner while there is work. A driver's stream
    /// thus goes with whichever ends last, and not later, on a worker, as the process exits.
    executor: Weak<Executor>,
    /// Whether the stream is a driver's, and the lock of [`Direct`](super::direct::Direct).
    pub has_driver: bool,
    pub issuing: Mutex<Vec<u64>>,
    /// Its name in errors and traces.
    pub label: Arc<str>,
}

pub struct State {
    pub open: Batch,
    /// `None` while a thread is running the queue.
    pub runner: Option<Box<Runner>>,
    /// How many commands have been taken, and how many are known to be done and released.
    pub submitted: u64,
    pub completed: u64,
    /// The number of the last command that later ones may not overtake on their way to a driver,
    /// and how many commands the runner has given to the driver or done.
    pub last_deferred: u64,
    pub started: u64,
    /// Whether the workers have it in their list, and whether it has a reaper.
    pub scheduled: bool,
    pub reaping: bool,
    /// When newly allocated memory calls for a fence. On a driver's stream it never does, as a
    /// fence there waits for later work too.
    fence_bytes: usize,
    /// Whether the batches are reserved, the runner has its executor and a worker exists.
    pub prepared: bool,
    /// Whether a signal woke it before its runner could mark it blocked.
    pub woken: bool,
    pub blocked: Option<Blocker>,
    /// How often a runner has stopped, which tells whether the queue has moved between two looks.
    pub stops: u64,
    pub failure: Option<Error>,
    /// The signals to forgive on reset.
    pub failed_signals: Vec<Arc<Timeline>>,
}

/// The wait at the head of a queue.
#[derive(Clone)]
pub struct Blocker {
    pub signal: Arc<Timeline>,
    pub value: u64,
    pub purpose: Purpose,
}

/// What a queue that can run needs.
#[derive(PartialEq, Eq)]
pub enum Attention {
    Worker,
    /// All of its work is with the driver already.
    Reaper,
}

pub type Guard<'a> = MonitorGuard<'a, State>;

impl State {
    #[inline(always)]
    pub fn is_pending(&self) -> bool {
        self.completed < self.submitted
    }

    #[inline(always)]
    pub fn can_run(&self) -> bool {
        self.runner.is_some() && self.blocked.is_none() && self.is_pending()
    }

    /// Whom the caller must now hand the queue to.
    #[inline(always)]
    pub fn claim_attention(&mut self) -> Option<Attention> {
        if self.scheduled || !self.can_run() {
            return None;
        }
        let has_commands = |batch: &Batch| !batch.commands.is_empty();
        if has_commands(&self.open)
            || self.runner.as_ref().is_some_and(|runner| has_commands(&runner.batch))
        {
            self.scheduled = true;
            return Some(Attention::Worker);
        }
        (!std::mem::replace(&mut self.reaping, true)).then_some(Attention::Reaper)
    }

    /// Counts the launch that has just been pushed to the open list.
    #[inline(always)]
    pub fn push_launch(&mut self) {
        let end = self.open.list.launches.len();
        match self.open.commands.back_mut() {
            Some(Command::Launches(range)) => range.end = end,
            _ => self.open.commands.push_back(Command::Launches(end - 1..end)),
        }
        self.count();
    }

    pub fn push(&mut self, command: Command) {
        self.open.commands.push_back(command);
        self.count();
    }

    #[inline(always)]
    fn count(&mut self) {
        self.count_started();
        self.last_deferred = self.submitted;
        if self.open.list.fresh_bytes >= self.fence_bytes {
            self.push_fence();
        }
    }

    /// Counts a command that holds up no later one.
    #[inline(always)]
    pub fn count_started(&mut self) {
        self.open.count += 1;
        self.submitted += 1;
    }

    /// Pushes a transfer, whose buffers a driver may need for longer than the command lasts.
    pub fn push_transfer(&mut self, transfer: Transfer) {
        transfer.buffers().for_each(|buffer| self.open.list.hold(&buffer.block));
        self.push(Command::Transfer(transfer));
    }

    pub fn push_signal(&mut self, signal: Arc<Timeline>, value: u64, purpose: Purpose) {
        signal.promise(value);
        self.push(Command::Signal { signal, value, purpose, after: None });
    }

    pub fn push_wait(&mut self, signal: Arc<Timeline>, value: u64, purpose: Purpose) {
        let before = self.open.fence(self.submitted);
        self.push(Command::Wait { signal, value, purpose, before });
    }

    /// Makes sure that `completed` will pass through the present value of `submitted`, whatever
    /// is submitted later.
    pub fn push_fence(&mut self) {
        let fenced = matches!(self.open.commands.back(), Some(Command::Fence(last)) if last.submitted == self.submitted);
        if self.open.count > 0 && !fenced {
            let fence = self.open.fence(self.submitted);
            self.open.commands.push_back(Command::Fence(fence));
        }
    }

    /// Whether the runner is free and has finished its own batch.
    #[inline]
    pub fn can_promote(&self) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.end == self.completed)
    }

    /// Gives the runner the open batch if it can take it. Returns whether submitters may be
    /// waiting for that.
    #[inline]
    pub fn promote(&mut self) -> bool {
        let can_promote = self.can_promote();
        let Some(runner) = self.runner.as_mut().filter(|_| can_promote) else { return false };
        std::mem::swap(&mut runner.batch, &mut self.open);
        runner.end = self.submitted;
        runner.batch.is_full()
    }
}

impl Core {
    pub fn new(set: &Arc<QueueSet>, id: u64, label: Arc<str>, executor: &Arc<Executor>) -> Self {
        let has_driver = executor.driver().is_some();
        let state = State {
            open: Batch::default(),
            runner: Some(Box::new(Runner { executor: None, batch: Batch::default(), end: 0 })),
            submitted: 0,
            completed: 0,
            last_deferred: 0,
            started: 0,
            scheduled: false,
            reaping: false,
            fence_bytes: if has_driver { usize::MAX } else { FENCE_BYTES },
            prepared: false,
            woken: false,
            blocked: None,
            stops: 0,
            failure: None,
            failed_signals: Vec::new(),
        };
        Self {
            id,
            set: set.clone(),
            state: Monitor::new(state),
            executor: Arc::downgrade(executor),
            has_driver,
            issuing: Mutex::default(),
            label,
        }
    }

    /// Fails the queue, unless it has failed already. A driver's fault fails all of the device's.
    #[cold]
    pub fn fail(self: &Arc<Self>, error: &Error) {
        self.fail_alone(error);
        if self.has_driver && error.kind() == ErrorKind::DeviceFault {
            self.set.each().for_each(|queue| queue.fail_alone(error));
        }
    }

    fn fail_alone(self: &Arc<Self>, error: &Error) {
        let mut state = self.state.lock();
        if state.failure.is_none() {
            state.failure = Some(error.clone());
            self.set.unheard.lock().insert(self.id, error.clone());
            if let Some(blocker) = &state.blocked {
                blocker.signal.forget(blocker.value, &**self);
                self.unblock(state);
            }
        }
    }

    /// The queue's failure, if any, for a caller who will be told of it.
    #[inline(always)]
    pub fn check(&self, state: &State) -> Result<()> {
        let Some(failure) = &state.failure else { return Ok(()) };
        self.set.unheard.lock().remove(&self.id);
        Err(failure.clone())
    }

    /// Locks the queue for a submission, unless it must refuse one.
    #[inline(always)]
    pub fn admit(&self) -> Result<Guard<'_>> {
        let state = self.state.lock();
        let usual = state.prepared
            && state.failure.is_none()
            && state.submitted - state.completed <= MAX_PENDING;
        if usual && state.open.list.words.len() < MAX_WORDS {
            Ok(state)
        } else {
            self.admit_slowly(state)
        }
    }

    #[cold]
    fn admit_slowly<'a>(&'a self, mut state: Guard<'a>) -> Result<Guard<'a>> {
        if !state.prepared {
            drop(state);
            workers::get().start()?;
            state = self.state.lock();
            state.open.reserve()?;
            state.runner.as_mut().map_or(Ok(()), |runner| runner.batch.reserve())?;
            self.equip(&mut state);
            state.prepared = true;
        }
        self.check(&state)?;
        let pending = state.submitted - state.completed;
        let over = pending > MAX_PENDING || state.open.list.words.len() >= MAX_WORDS;
        if over && (state.blocked.is_some() || callback::is_inside()) {
            bail!(
                OutOfMemory,
                "{} holds {pending} commands that cannot run yet; the limit is {MAX_PENDING} commands or 256 MiB of arguments. Set the signal that it waits for",
                self.label
            );
        }
        Ok(state)
    }

    /// Gives an idle runner the executor. One that is running has it.
    pub fn equip(&self, state: &mut State) {
        if let Some(runner) = state.runner.as_mut().filter(|runner| runner.executor.is_none()) {
            runner.executor = self.executor.upgrade();
        }
    }

    /// Unlocks after a submission, and sees to it that the commands will run.
    #[inline(always)]
    pub fn commit(self: &Arc<Self>, state: Guard<'_>) -> Backlog {
        let behind = state.open.is_full() && state.blocked.is_none();
        self.leave(state);
        Backlog(behind.then(|| self.clone()))
    }

    /// Unlocks, leaving any work to the workers.
    #[inline(always)]
    pub fn leave(self: &Arc<Self>, mut state: Guard<'_>) {
        let needed = state.claim_attention();
        drop(state);
        self.attend(needed);
    }

    #[inline(always)]
    pub fn attend(self: &Arc<Self>, needed: Option<Attention>) {
        if let Some(needed) = needed {
            workers::get().schedule(self.clone().into_task(needed));
        }
    }

    #[inline(always)]
    fn into_task(self: Arc<Self>, needed: Attention) -> Arc<dyn Task> {
        match needed {
            Attention::Worker => self,
            Attention::Reaper => Arc::new(Reaper(self)),
        }
    }

    /// Lets a blocked queue go on.
    pub fn unblock(self: &Arc<Self>, state: Guard<'_>) {
        self.attend(lift_block(state));
    }
}

fn lift_block(mut state: Guard<'_>) -> Option<Attention> {
    let blocker = state.blocked.take();
    state.woken = blocker.is_none();
    let needed = state.claim_attention();
    state.notify();
    needed
}

impl Waiter for Core {
    fn wake(self: Arc<Self>) -> Option<Arc<dyn Task>> {
        let needed = lift_block(self.state.lock())?;
        Some(self.into_task(needed))
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        self.set.remove(self.id);
    }
}
