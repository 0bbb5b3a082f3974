//! Runs a queue's commands, on a worker or on a host thread that is waiting for them.

use std::sync::Arc;
use std::time::Instant;

use super::batch::{Batch, Command, Fence, Purpose};
use super::state::{Blocker, Core, Guard};
use crate::backend::{Launch, Stream};
use crate::error::{Error, Result, contain};
use crate::runtime::callback;
use crate::runtime::trace::{self, Track};
use crate::runtime::transfer::{self, Side, Transfer};
use crate::workers::Task;

/// The right to run a queue, and the batch that is being run.
pub struct Runner {
    pub executor: Executor,
    pub batch: Batch,
    /// How many commands the queue had been given when the batch was taken.
    pub end: u64,
}

/// Does launches and transfers on one stream, and traces them.
pub struct Executor {
    stream: Box<dyn Stream>,
    tag: u64,
    track: Track,
}

impl Executor {
    pub(super) fn new(stream: Box<dyn Stream>, tag: u64, label: Arc<str>) -> Self {
        Self { stream, tag, track: Track::new(label) }
    }

    /// # Safety
    /// As for [`Stream::launch`].
    #[inline]
    pub unsafe fn launch(&mut self, launches: &[Launch], words: &[u64]) -> Result<()> {
        if !trace::is_on() {
            // SAFETY: the caller makes the same promise.
            return unsafe { self.stream.launch(launches, words) };
        }
        for launch in launches {
            let started = Instant::now();
            // SAFETY: as above, which includes that the kernel is alive.
            let kernel = unsafe {
                self.stream.launch(std::slice::from_ref(launch), words)?;
                launch.kernel.as_ref()
            };
            self.track.kernel(started, &kernel.name, launch.groups);
        }
        Ok(())
    }

    pub fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        let (name, tag) =
            (if transfer.source_buffer().is_some() { "copy" } else { "fill" }, self.tag);
        self.track.transfer(name, transfer.destination.size, || transfer.run(tag))
    }

    /// # Safety
    /// Both sides are valid for `size` bytes.
    pub(super) unsafe fn copy(
        &mut self,
        destination: Side<'_>,
        source: Side<'_>,
        size: usize,
    ) -> Result<()> {
        let tag = self.tag;
        // SAFETY: the caller makes the same promise.
        self.track
            .transfer("copy", size, || unsafe { transfer::copy(tag, destination, source, size) })
    }
}

/// Why a runner stopped.
enum Stop {
    /// It finished its batch, or reached the point that its thread was waiting for.
    Reached(u64),
    Blocked(u64, Blocker),
}

impl Core {
    /// Runs one batch, or as far as `goal` commands. The queue [can run](super::State::can_run).
    /// Afterwards the caller must run it further or leave it to the workers.
    #[inline]
    pub fn drive<'a>(self: &'a Arc<Self>, mut state: Guard<'a>, goal: u64) -> Guard<'a> {
        let made_room = state.promote();
        let Some(mut runner) = state.runner.take() else { return state };
        let failure = state.failure.clone();
        state.woken = false;
        if made_room {
            state.notify()
        } else {
            drop(state)
        }

        let stop = Run { core: self, runner: &mut runner, failure }.until(goal);

        let mut state = self.state.lock();
        state.runner = Some(runner);
        state.stops += 1;
        state.completed = match stop {
            Stop::Reached(completed) => completed,
            Stop::Blocked(completed, blocker) => {
                state.blocked = (!state.woken).then_some(blocker);
                completed
            }
        };
        if !self.set.is_closed() {
            return state.notify_and_stay();
        }
        // This queue may have been another's last hope.
        state.notify();
        self.set.cancel_hopeless_waits();
        self.state.lock()
    }
}

impl Task for Core {
    fn tag(&self) -> u64 {
        self.id
    }

    fn run(self: Arc<Self>) -> Option<Arc<dyn Task>> {
        let mut state = self.state.lock();
        state.scheduled = false;
        if state.can_run() {
            state = self.drive(state, u64::MAX);
        }
        let again = state.claim_scheduling();
        drop(state);
        again.then_some(self as _)
    }
}

/// One stretch of running, with no lock held.
struct Run<'a> {
    core: &'a Arc<Core>,
    runner: &'a mut Runner,
    /// If the queue has failed, commands are skipped, and those who wait for them are told.
    failure: Option<Error>,
}

impl Run<'_> {
    #[inline]
    fn until(mut self, goal: u64) -> Stop {
        while let Some(command) = self.runner.batch.commands.pop_front() {
            match command {
                Command::Fence(fence) if !self.runner.batch.commands.is_empty() => {
                    self.release(fence);
                    if fence.submitted >= goal {
                        return Stop::Reached(fence.submitted);
                    }
                    let mut state = self.core.state.lock();
                    state.completed = fence.submitted;
                    state.notify();
                }
                Command::Wait { signal, value, purpose, before } if self.failure.is_none() => {
                    self.release(before);
                    match signal.poll(value, self.core) {
                        Some(outcome) => self.note(outcome),
                        None => {
                            let again = Command::Wait {
                                signal: signal.clone(),
                                value,
                                purpose,
                                before: Fence { held: 0, ..before },
                            };
                            self.runner.batch.commands.push_front(again);
                            return Stop::Blocked(
                                before.submitted,
                                Blocker { signal, value, purpose },
                            );
                        }
                    }
                }
                command => {
                    let outcome = contain(|| self.execute(command));
                    self.note(outcome);
                }
            }
        }
        self.runner.batch.clear();
        Stop::Reached(self.runner.end)
    }

    #[inline]
    fn execute(&mut self, command: Command) -> Result<()> {
        let Runner { executor, batch: Batch { list, .. }, .. } = &mut *self.runner;
        match (command, self.failure.as_ref()) {
            (Command::Launches(range), None) => {
                // SAFETY: the launches were checked when they were pushed, and the list holds what they use.
                return unsafe { executor.launch(&list.launches[range], &list.words) };
            }
            (Command::Transfer(transfer), None) => return executor.transfer(&transfer),
            (Command::Replay { graph, values, buffers }, None) => {
                // SAFETY: the values came from `Graph::bind`, and the list holds the buffers in them.
                return unsafe { graph.run(executor, &list.words[values], &buffers) };
            }
            (Command::Callback(host), failure) => return callback::call(|| host(failure)),
            (Command::Signal { signal, value, .. }, None)
            | (Command::Signal { signal, value, purpose: Purpose::SourceFree }, _) => {
                signal.set(value)
            }
            (Command::Signal { signal, value, purpose }, Some(failure)) => {
                if signal.fail(self.core.id, value, failure) && purpose == Purpose::Caller {
                    self.core.state.lock().failed_signals.push(signal);
                }
            }
            (Command::Timestamp(timestamp), failure) => {
                timestamp.record(failure.cloned().map_or_else(|| Ok(Instant::now()), Err))
            }
            // SAFETY: the closure's owner waits until this command has been passed.
            (Command::Turn(turn), failure) => unsafe {
                (*turn.0)(failure.cloned().map_or(Ok(executor), Err))
            },
            (Command::Fence(before) | Command::Wait { before, .. }, _) => self.release(before),
            (Command::Launches(_) | Command::Transfer(_) | Command::Replay { .. }, Some(_)) => {}
        }
        Ok(())
    }

    fn release(&mut self, fence: Fence) {
        self.runner.batch.list.held.drain(..fence.held);
    }

    /// The first error fails the queue.
    #[inline]
    fn note(&mut self, outcome: Result<()>) {
        if let (Err(error), None) = (outcome, &self.failure) {
            self.core.state.lock().failure = Some(error.clone());
            self.failure = Some(error);
        }
    }
}
