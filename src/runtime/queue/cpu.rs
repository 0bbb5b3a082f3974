//! The CPU's state machine: commands that a thread of this process runs, a batch at a time.
//!
//! Every queue has one. On a CPU queue it runs all the commands. On a driver's queue it runs those
//! that [`driver`](super::driver) has deferred, and it retires the rest.
//!
//! Submitters append to the *open* batch. A thread that wants to run the queue (a worker, or a
//! caller in an untimed sync) takes the [`Runner`], whose empty batch it first swaps for the open
//! one. It then runs that batch with no lock held. So a stream of launches crosses between cores
//! once per batch, and a launch followed by a sync never leaves its thread.
//!
//! # States
//!
//! | From | Event | To |
//! |---|---|---|
//! | `Idle` | [`start`](CpuState::start): a thread takes the runner | `Running` |
//! | `Running` | [`stop`](CpuState::stop) at the end of the batch, or at a fence | `Idle` |
//! | `Running` | `stop` at a wait whose signal is too low | `Blocked` |
//! | `Running` | [`wake`](CpuState::wake): that signal is set before `stop` | `Running`, woken |
//! | `Running`, woken | `stop` at a wait, which the next run will poll again | `Idle` |
//! | `Blocked` | `wake`: the signal is set, or the wait has failed | `Idle` |
//!
//! # Invariants
//!
//! 1. Commands are numbered from 1, and `completed <= runner.end <= submitted`. The runner's batch
//!    has the commands after `completed` up to `runner.end`, and the open batch has the rest.
//! 2. Commands up to `completed` have finished or been skipped, and their objects are released.
//! 3. There is one runner, so commands run in order, and on one thread at a time.
//! 4. A queue that [can run](CpuState::can_run) is scheduled with the workers or has a poller, or
//!    else some thread is about to run it or to [hand it off](super::state::Handoff).
//! 5. A `Blocked` queue is in its signal's list of waiters, and has not failed.

use std::mem;
use std::sync::Arc;

use super::batch::{Batch, Command, Purpose};
use crate::error::Result;
use crate::runtime::signal::Timeline;
use crate::runtime::transfer::Transfer;

/// A batch gets a fence after it has taken hold of this much newly allocated memory, so that the
/// memory is released in steps and not only at the end of the batch.
const FENCE_BYTES: usize = 1 << 20;

// The fields that every handoff uses come first, near the lock.
#[repr(C)]
pub struct CpuState {
    submitted: u64,
    completed: u64,
    /// Whether the queue is in the workers' list of ready tasks.
    pub scheduled: bool,
    /// How often the runner has stopped. Two equal readings show that the queue has not moved.
    stops: u64,
    phase: Phase,
    pub open: Batch,
    /// [`FENCE_BYTES`], or `usize::MAX` for no automatic fences.
    fence_bytes: usize,
}

enum Phase {
    Idle(Box<Runner>),
    Running { woken: bool },
    Blocked(Box<Runner>, Blocker),
}

/// The right to run a queue, and the batch that is being run.
#[derive(Default)]
pub struct Runner {
    pub batch: Batch,
    /// The number of the batch's last command.
    pub end: u64,
}

/// Where a runner stopped.
pub struct Stop {
    pub completed: u64,
    /// The next command, if it is a wait whose signal is too low.
    pub blocker: Option<Blocker>,
}

/// The wait at the head of a blocked queue.
#[derive(Clone)]
pub struct Blocker {
    pub signal: Arc<Timeline>,
    pub value: u64,
    pub purpose: Purpose,
}

impl CpuState {
    pub fn new(automatic_fences: bool) -> Self {
        Self {
            open: Batch::default(),
            phase: Phase::Idle(Box::default()),
            submitted: 0,
            completed: 0,
            scheduled: false,
            stops: 0,
            fence_bytes: if automatic_fences { FENCE_BYTES } else { usize::MAX },
        }
    }

    /// Reserves the memory of both batches, or of the open one alone while the other is in use.
    pub fn reserve(&mut self) -> Result<()> {
        if let Phase::Idle(runner) = &mut self.phase {
            runner.batch.reserve()?;
        }
        self.open.reserve()
    }

    #[inline(always)]
    pub fn submitted(&self) -> u64 {
        self.submitted
    }

    #[inline(always)]
    pub fn completed(&self) -> u64 {
        self.completed
    }

    pub fn stops(&self) -> u64 {
        self.stops
    }

    #[inline(always)]
    pub fn is_pending(&self) -> bool {
        self.completed < self.submitted
    }

    #[inline(always)]
    pub fn can_run(&self) -> bool {
        matches!(self.phase, Phase::Idle(_)) && self.is_pending()
    }

    #[inline(always)]
    pub fn blocker(&self) -> Option<&Blocker> {
        match &self.phase {
            Phase::Blocked(_, blocker) => Some(blocker),
            _ => None,
        }
    }

    /// Whether an idle queue has anything to run, as opposed to commands that are with a driver.
    #[inline(always)]
    pub fn has_commands(&self) -> bool {
        !self.open.commands.is_empty()
            || matches!(&self.phase, Phase::Idle(runner) if !runner.batch.commands.is_empty())
    }

    /// Whether submitters must wait for the runner. Behind a wait, that could deadlock.
    #[inline(always)]
    pub fn must_throttle(&self) -> bool {
        self.open.is_full() && self.blocker().is_none()
    }

    /// Numbers a command that needs no entry in the batch, or that has one already.
    #[inline(always)]
    pub fn count(&mut self) {
        self.open.count += 1;
        self.submitted += 1;
    }

    #[inline(always)]
    fn count_and_fence(&mut self) {
        self.count();
        if self.open.list.fresh_bytes >= self.fence_bytes {
            self.push_fence();
        }
    }

    pub fn push(&mut self, command: Command) {
        self.open.commands.push_back(command);
        self.count_and_fence();
    }

    /// Makes a command of the launch that has just been appended to the open batch's list.
    #[inline(always)]
    pub fn push_launch(&mut self) {
        let end = self.open.list.launches.len();
        match self.open.commands.back_mut() {
            Some(Command::Launches(range)) => range.end = end,
            _ => self.open.commands.push_back(Command::Launches(end - 1..end)),
        }
        self.count_and_fence();
    }

    /// The batch holds the buffers too, as a driver may use them after the command is dropped.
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

    /// Makes `completed` pass through the present value of `submitted`, whatever comes later.
    pub fn push_fence(&mut self) {
        let is_fenced = matches!(self.open.commands.back(), Some(Command::Fence(last)) if last.submitted == self.submitted);
        if self.open.count > 0 && !is_fenced {
            let fence = self.open.fence(self.submitted);
            self.open.commands.push_back(Command::Fence(fence));
        }
    }

    /// Whether the runner is idle and has finished its own batch.
    #[inline]
    pub fn can_swap_batches(&self) -> bool {
        matches!(&self.phase, Phase::Idle(runner) if runner.end == self.completed)
    }

    /// Gives the runner the open batch, if it has finished its own. Returns whether the open batch
    /// was full, in which case throttled submitters must be notified.
    #[inline]
    pub fn swap_batches(&mut self) -> bool {
        match &mut self.phase {
            Phase::Idle(runner) if runner.end == self.completed => {
                mem::swap(&mut runner.batch, &mut self.open);
                runner.end = self.submitted;
                runner.batch.is_full()
            }
            _ => false,
        }
    }

    /// Takes the runner of a queue that [can run](Self::can_run).
    #[inline]
    pub fn start(&mut self) -> Box<Runner> {
        match mem::replace(&mut self.phase, Phase::Running { woken: false }) {
            Phase::Idle(runner) => runner,
            _ => unreachable!("only an idle queue is started"),
        }
    }

    /// Records that the runner has passed a fence.
    pub fn advance(&mut self, completed: u64) {
        self.completed = completed;
    }

    /// Puts the runner back.
    #[inline]
    pub fn stop(&mut self, runner: Box<Runner>, Stop { completed, blocker }: Stop) {
        self.completed = completed;
        self.stops += 1;
        self.phase = match (blocker, &self.phase) {
            (Some(blocker), Phase::Running { woken: false }) => Phase::Blocked(runner, blocker),
            _ => Phase::Idle(runner),
        };
    }

    /// Has the wait at the head of the queue polled again. A needless wake-up does no harm.
    pub fn wake(&mut self) {
        self.phase = match mem::replace(&mut self.phase, Phase::Running { woken: true }) {
            Phase::Idle(runner) | Phase::Blocked(runner, _) => Phase::Idle(runner),
            Phase::Running { .. } => return,
        };
    }
}
