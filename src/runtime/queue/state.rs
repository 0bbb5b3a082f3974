//! What the threads that use a queue share: its two state machines and its failure, under one
//! spin lock, and the list of its device's queues.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::cpu::CpuState;
use super::driver::{Driver, DriverState};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::runtime::callback;
use crate::runtime::executor::Executor;
use crate::runtime::signal::{Timeline, Waiter};
use crate::threads::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use crate::threads::sync::{Lock, Monitor, MonitorGuard};
use crate::threads::workers::{Next, Task, scheduler};

/// How many commands, besides the one at the head, and how many argument words may pile up while
/// the submitter cannot be made to wait.
const MAX_PENDING: u64 = 1 << 20;
const MAX_WORDS: usize = 32 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The part of a queue that outlives its handles while it has pending commands. It is then owned
/// by the thread that runs it, the workers' list, its poller, or the signal that it waits for.
pub struct Core {
    pub id: u64,
    pub set: Arc<QueueSet>,
    pub state: Monitor<State>,
    pub kind: Kind,
    /// The queue's name in errors and traces.
    pub label: Arc<str>,
}

pub enum Kind {
    /// The stream does its work in the call, as the CPU's, the DSP's and a file's do.
    Cpu(Arc<Executor>),
    /// The stream only starts its work.
    Driver(Driver),
}

// Fields are in the order of how often they are used, so that a submitter and a worker pass as few
// cache lines between them as they can.
#[repr(C)]
pub struct State {
    /// Set by the first command that fails, and cleared by a reset. Meanwhile, submissions are
    /// refused and pending commands are skipped.
    pub failure: Option<Box<Failure>>,
    /// Whether a worker exists, the batches are reserved and the driver's machine is active.
    /// Submitters test this one flag instead of all three.
    pub prepared: bool,
    pub cpu: CpuState,
    /// Only a driver's queue has this.
    pub driver: Option<DriverState>,
}

pub struct Failure {
    pub error: Error,
    /// Signals that the queue has marked as failed. A reset clears those marks.
    pub signals: Vec<Arc<Timeline>>,
}

/// Who must take over a queue that can run, when the present thread leaves it.
#[derive(PartialEq, Eq)]
pub enum Handoff {
    Worker,
    /// All of the pending commands are with the driver, and need only be retired.
    Poller,
}

pub type Guard<'a> = MonitorGuard<'a, State>;

impl State {
    #[inline(always)]
    pub fn error(&self) -> Option<&Error> {
        self.failure.as_ref().map(|failure| &failure.error)
    }

    /// Keeps a driver's stream alive for the command that the caller is about to push.
    pub fn activate(&mut self) {
        self.driver.iter_mut().for_each(DriverState::activate);
    }

    /// The caller must pass the result to [`Core::hand_off`] after unlocking.
    #[inline(always)]
    pub fn claim_handoff(&mut self) -> Option<Handoff> {
        if self.cpu.scheduled || !self.cpu.can_run() {
            return None;
        }
        if self.cpu.has_commands() {
            self.cpu.scheduled = true;
            return Some(Handoff::Worker);
        }
        self.driver.as_mut()?.claim_poller().then_some(Handoff::Poller)
    }
}

/// The last step of a submission: waiting for the device, if it is far behind. It is a separate
/// step so that the C API can unpin its handles first.
#[must_use]
#[derive(Default)]
pub(crate) struct Backlog(Option<Arc<Core>>);

impl Backlog {
    #[inline(always)]
    pub fn wait(self) {
        if let Some(core) = self.0 {
            core.throttle();
        }
    }
}

impl Core {
    /// Makes a queue's core, and adds it to `set`.
    pub fn new(
        set: &Arc<QueueSet>,
        id: u64,
        label: Arc<str>,
        executor: &Arc<Executor>,
    ) -> Arc<Self> {
        let (kind, driver) = match executor.driver() {
            None => (Kind::Cpu(executor.clone()), None),
            Some(stream) => (
                Kind::Driver(Driver::new(stream.takes_addresses())),
                Some(DriverState::new(executor)),
            ),
        };
        // On a driver's stream, a fence would wait for later commands too.
        let cpu = CpuState::new(driver.is_none());
        let state = Monitor::new(State { cpu, driver, failure: None, prepared: false });
        let core = Arc::new(Self { id, set: set.clone(), state, kind, label });
        set.queues.lock().insert(id, Arc::downgrade(&core));
        core
    }

    #[inline(always)]
    pub fn has_driver(&self) -> bool {
        matches!(self.kind, Kind::Driver(_))
    }

    /// Fails the queue, unless it has failed already. A driver's fault fails all of the device's.
    #[cold]
    pub fn fail(self: &Arc<Self>, error: &Error) {
        self.fail_alone(error);
        if self.has_driver() && error.kind() == ErrorKind::DeviceFault {
            self.set.each().for_each(|queue| queue.fail_alone(error));
        }
    }

    fn fail_alone(self: &Arc<Self>, error: &Error) {
        let state = self.state.lock();
        if state.failure.is_none() {
            self.set.unreported.lock().insert(self.id, error.clone());
            self.set_failure(state, error.clone());
        }
    }

    /// Records a failure and unlocks. A blocked queue goes on, to skip its commands.
    pub fn set_failure(self: &Arc<Self>, mut state: Guard<'_>, error: Error) {
        state.failure = Some(Box::new(Failure { error, signals: Vec::new() }));
        if let Some(blocker) = state.cpu.blocker() {
            blocker.signal.remove_waiter(blocker.value, &**self);
            self.hand_off(unblock(state));
        }
    }

    /// Returns the queue's failure, if any, and counts it as reported.
    #[inline(always)]
    pub fn check(&self, state: &State) -> Result<()> {
        let Some(error) = state.error() else { return Ok(()) };
        self.set.unreported.lock().remove(&self.id);
        Err(error.clone())
    }

    /// Locks the queue for a submission, or refuses the submission.
    #[inline(always)]
    pub fn admit(&self) -> Result<Guard<'_>> {
        let state = self.state.lock();
        if state.prepared && state.failure.is_none() && !is_over_limit(&state.cpu) {
            Ok(state)
        } else {
            self.admit_slowly(state)
        }
    }

    #[cold]
    fn admit_slowly<'a>(&'a self, mut state: Guard<'a>) -> Result<Guard<'a>> {
        if !state.prepared {
            drop(state);
            scheduler().start()?;
            state = self.state.lock();
            state.cpu.reserve()?;
            state.activate();
            state.prepared = true;
        }
        self.check(&state)?;
        if is_over_limit(&state.cpu) && (state.cpu.blocker().is_some() || callback::is_inside()) {
            bail!(
                OutOfMemory,
                "{} holds {} commands that cannot run yet; the limit is {MAX_PENDING} commands or 256 MiB of arguments. Set the signal that it waits for",
                self.label,
                state.cpu.submitted() - state.cpu.completed()
            );
        }
        Ok(state)
    }

    /// Unlocks after a submission, and makes sure that the commands will run.
    #[inline(always)]
    pub fn commit(self: &Arc<Self>, state: Guard<'_>) -> Backlog {
        let must_throttle = state.cpu.must_throttle();
        self.leave(state);
        Backlog(must_throttle.then(|| self.clone()))
    }

    /// Unlocks, leaving any work to the workers.
    #[inline(always)]
    pub fn leave(self: &Arc<Self>, mut state: Guard<'_>) {
        let handoff = state.claim_handoff();
        drop(state);
        self.hand_off(handoff);
    }

    #[inline(always)]
    pub fn hand_off(self: &Arc<Self>, handoff: Option<Handoff>) {
        if let Some(handoff) = handoff {
            scheduler().schedule(self.clone().into_task(handoff));
        }
    }

    #[inline(always)]
    fn into_task(self: Arc<Self>, handoff: Handoff) -> Arc<dyn Task> {
        match handoff {
            Handoff::Worker => self,
            Handoff::Poller => Arc::new(Poller(self)),
        }
    }
}

#[inline(always)]
fn is_over_limit(cpu: &CpuState) -> bool {
    cpu.submitted() - cpu.completed() > MAX_PENDING || cpu.open.list.words.len() >= MAX_WORDS
}

fn unblock(mut state: Guard<'_>) -> Option<Handoff> {
    state.cpu.wake();
    let handoff = state.claim_handoff();
    state.notify();
    handoff
}

impl Waiter for Core {
    fn wake(self: Arc<Self>) -> Option<Arc<dyn Task>> {
        let handoff = unblock(self.state.lock())?;
        Some(self.into_task(handoff))
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        self.set.queues.lock().remove(&self.id);
    }
}

/// Retires a driver's commands when no caller syncs, so that the stream is still flushed and the
/// objects are still released. It sleeps between polls, as the driver's threads may need the cores.
struct Poller(Arc<Core>);

impl Task for Poller {
    fn tag(&self) -> u64 {
        self.0.id
    }

    fn run(self: Arc<Self>) -> Next {
        let (core, mut seen) = (&self.0, None);
        loop {
            let mut state = core.state.lock();
            let completed = state.cpu.completed();
            let is_stalled = seen.replace(completed) == Some(completed);
            if is_stalled && state.cpu.can_run() {
                state = core.run_batch(state, u64::MAX);
            } else if is_stalled && (!state.cpu.is_pending() || state.cpu.blocker().is_some()) {
                state.driver.iter_mut().for_each(|driver| driver.has_poller = false);
                return Next::Nothing;
            }
            core.leave(state);
            scheduler().pause(POLL_INTERVAL);
        }
    }
}

/// All the queues of one device.
pub struct QueueSet {
    pub device_id: u64,
    pub device_name: String,
    /// How many queues have ever been made.
    pub(super) made: AtomicU64,
    /// By id. A queue stays here until its handles are freed and its work is done.
    queues: Lock<BTreeMap<u64, Weak<Core>>>,
    /// Failures that no call has returned yet, by queue id, so that freeing a queue hides none.
    pub(super) unreported: Lock<BTreeMap<u64, Error>>,
    pub(super) closing: Closing,
}

/// The state of [`close`](super::close).
#[derive(Default)]
pub struct Closing {
    pub is_closed: AtomicBool,
    /// The id of the last queue found to be moving, where the next search for one starts.
    pub last_moving: AtomicU64,
    /// How many sweeps have been requested and not done. The first requester does them all.
    pub sweeps: AtomicU64,
}

impl QueueSet {
    pub fn new(device_id: u64, device_name: String) -> Arc<Self> {
        Arc::new(Self {
            device_id,
            device_name,
            made: AtomicU64::new(0),
            queues: Lock::default(),
            unreported: Lock::default(),
            closing: Closing::default(),
        })
    }

    pub(super) fn next_label(&self) -> Arc<str> {
        match self.made.fetch_add(1, Ordering::Relaxed) {
            0 => format!("{} default queue", self.device_name).into(),
            number => format!("{} queue {number}", self.device_name).into(),
        }
    }

    /// The queues, oldest first. No lock is held between items.
    pub(super) fn each(&self) -> impl Iterator<Item = Arc<Core>> {
        self.each_from(0)
    }

    /// As [`each`](Self::each), for the queues whose id is at least `first`.
    pub(super) fn each_from(&self, first: u64) -> impl Iterator<Item = Arc<Core>> {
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
}
