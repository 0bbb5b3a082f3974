//! Runs a queue's commands, on a worker or on a host thread that is waiting for them.

use std::sync::Arc;

use super::Executor;
use super::batch::{Batch, Command, Fence, Purpose};
use super::state::{Attention, Blocker, Core, Guard};
use crate::backend::Marker;
use crate::error::{Error, Result, contain};
use crate::runtime::callback;
use crate::runtime::launch_list::Held;
use crate::runtime::signal::Timeline;
use crate::threads::sync::locked;
use crate::threads::workers::{self, Next, Task};

/// The right to run a queue, and the batch that is being run.
pub struct Runner {
    pub executor: Option<Arc<Executor>>,
    pub batch: Batch,
    /// How many commands the queue had been given when the batch was taken.
    pub end: u64,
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
    pub fn drive<'a>(self: &'a Arc<Self>, state: Guard<'a>, goal: u64) -> Guard<'a> {
        self.drive_and_keep(state, goal, None)
    }

    /// As [`drive`](Self::drive). If the last thing that it does wakes another queue, that may be
    /// left in `woken` instead of being scheduled.
    #[inline]
    fn drive_and_keep<'a>(
        self: &'a Arc<Self>,
        mut state: Guard<'a>,
        goal: u64,
        woken: Option<&mut Woken>,
    ) -> Guard<'a> {
        let made_room = state.promote();
        let Some(mut runner) = state.runner.take() else { return state };
        let failure = state.failure.clone();
        state.woken = false;
        if made_room {
            state.notify()
        } else {
            drop(state)
        }

        if self.has_driver {
            drop(locked(&self.issuing));
        }
        let Runner { executor, batch, end } = &mut *runner;
        let stop = match executor {
            Some(executor) => Run {
                core: self,
                executor,
                batch,
                end: *end,
                goal,
                failure,
                settled: !self.has_driver,
                woken,
            }
            .all(),
            None => unreachable!("a queue with work has its executor"),
        };

        let mut state = self.state.lock();
        if self.has_driver && matches!(stop, Stop::Reached(reached) if reached == state.submitted) {
            (runner.executor, state.prepared) = (None, false);
        }
        state.runner = Some(runner);
        state.stops += 1;
        state.completed = match stop {
            Stop::Reached(completed) => completed,
            Stop::Blocked(completed, blocker) => {
                // Another queue's fault may have failed this one meanwhile.
                state.blocked = (!state.woken && state.failure.is_none()).then_some(blocker);
                completed
            }
        };
        if !self.set.is_closed() {
            return state.notify_and_stay();
        }
        // This queue may have been another's last hope.
        state.notify();
        self.set.note_stop(self);
        self.state.lock()
    }
}

impl Task for Core {
    fn tag(&self) -> u64 {
        self.id
    }

    fn run(self: Arc<Self>) -> Next {
        let mut woken = Woken(None);
        let mut state = self.state.lock();
        state.scheduled = false;
        if state.can_run() {
            // Stopping on a driver's stream waits for the driver.
            state = self.drive_and_keep(state, u64::MAX, (!self.has_driver).then_some(&mut woken));
        }
        let needed = state.claim_attention();
        drop(state);
        if needed == Some(Attention::Worker) {
            return Next::Again(self);
        }
        self.attend(needed);
        woken.0.take().map_or(Next::Nothing, Next::Woken)
    }
}

/// A queue that a signal has woken. It goes to the workers unless it is taken.
struct Woken(Option<Arc<dyn Task>>);

impl Drop for Woken {
    #[inline]
    fn drop(&mut self) {
        workers::get().schedule_any(self.0.take());
    }
}

/// One stretch of running, with no lock held.
struct Run<'a> {
    core: &'a Arc<Core>,
    executor: &'a Executor,
    batch: &'a mut Batch,
    end: u64,
    /// How many commands its thread is waiting for; `u64::MAX` for a worker.
    goal: u64,
    /// If the queue has failed, commands are skipped, and those who wait for them are told.
    failure: Option<Error>,
    /// Whether the driver is known to have finished all that this batch has given it so far.
    settled: bool,
    /// Where to leave a queue that it wakes as it stops, if its thread can run that next.
    woken: Option<&'a mut Woken>,
}

impl Run<'_> {
    #[inline]
    fn all(mut self) -> Stop {
        while let Some(command) = self.batch.commands.pop_front() {
            match command {
                Command::Fence(fence) if fence.submitted < self.end => {
                    self.release(fence);
                    if fence.submitted >= self.goal {
                        return Stop::Reached(fence.submitted);
                    }
                    let mut state = self.core.state.lock();
                    state.completed = fence.submitted;
                    state.notify();
                }
                Command::Wait { signal, value, purpose, before } => {
                    self.release(before);
                    match self.failure.is_none().then(|| signal.poll(value, self.core)) {
                        None => self.keep(None),
                        Some(Some(outcome)) => {
                            self.keep(None);
                            self.note(outcome);
                        }
                        Some(None) => {
                            let again = Command::Wait {
                                signal: signal.clone(),
                                value,
                                purpose,
                                before: Fence { held: 0, ..before },
                            };
                            self.batch.commands.push_front(again);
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
        if self.core.has_driver {
            // Submitters can go straight to the driver again, while this thread waits for it.
            self.core.state.lock().started = self.end;
            self.settle();
        }
        self.free(Batch::clear);
        Stop::Reached(self.end)
    }

    #[inline]
    fn execute(&mut self, command: Command) -> Result<()> {
        match &command {
            Command::Signal { after: None, .. } | Command::Callback(_) => self.settle(),
            Command::Signal { .. } | Command::Fence(_) | Command::Wait { .. } => {}
            // It waits for the driver itself, unless it is skipped.
            Command::Turn(_) => self.settled |= self.failure.is_none(),
            Command::Launches(_)
            | Command::Transfer(_)
            | Command::Replay { .. }
            | Command::Timestamp(_) => self.settled = !self.core.has_driver,
        }
        let (executor, list) = (self.executor, &self.batch.list);
        // SAFETY: each command was checked when it was pushed, and the list holds what it uses
        // until the driver has settled.
        unsafe {
            match (command, self.failure.as_ref()) {
                (Command::Launches(range), None) => {
                    return executor.launch(&list.launches[range], &list.words);
                }
                (Command::Transfer(transfer), None) => return executor.transfer(&transfer),
                (Command::Replay { graph, values, buffers }, None) => {
                    return graph.run(executor, &list.words[values], &buffers);
                }
                (Command::Turn(turn), failure) => return turn.run(failure),
                (Command::Callback(host), failure) => return callback::call(|| host(failure)),
                (Command::Signal { signal, value, purpose, after }, _) => {
                    self.signal(signal, value, purpose, after)
                }
                (Command::Timestamp(timestamp), failure) => {
                    timestamp.record(failure.cloned().map_or_else(|| executor.time(), Err))
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn signal(
        &mut self,
        signal: Arc<Timeline>,
        value: u64,
        purpose: Purpose,
        after: Option<Arc<dyn Marker>>,
    ) {
        let waited = after.map(|marker| contain(|| marker.wait()));
        // A marker that was reached may be another queue's, which no failure of this one undoes.
        let is_due = matches!(waited, Some(Ok(()))) || purpose == Purpose::Done;
        self.note(waited.unwrap_or(Ok(())));
        match self.failure.as_ref().filter(|_| !is_due) {
            None => match signal.fulfil(value) {
                Some(task) if self.is_about_to_stop() => self.keep(Some(task)),
                task => workers::get().schedule_any(task),
            },
            Some(failure) => {
                if signal.fail(self.core.id, value, failure) && purpose == Purpose::Caller {
                    self.core.state.lock().failed_signals.push(signal);
                }
            }
        }
    }

    /// Whether all that is left before it stops, as far as can be told, is quick and our own.
    fn is_about_to_stop(&self) -> bool {
        let held = &self.batch.list.held;
        let released = match self.batch.commands.front() {
            None => held.len(),
            Some(Command::Wait { before, .. }) => before.held,
            Some(_) => return false,
        };
        !held.range(..released).any(Held::may_call_host)
    }

    /// Keeps `task` for this thread if it can, and schedules any that it kept before.
    #[inline]
    fn keep(&mut self, task: Option<Arc<dyn Task>>) {
        let mut spare = Woken(task);
        if let Some(woken) = &mut self.woken {
            std::mem::swap(*woken, &mut spare);
        }
    }

    /// Waits for what the driver has been given.
    fn settle(&mut self) {
        let driver = (!self.settled).then(|| self.executor.driver()).flatten();
        // Finishing is cheaper, but a worker must not be kept by work that is submitted meanwhile.
        let outcome = match driver {
            None => return,
            Some(driver) if self.goal == u64::MAX => contain(|| {
                driver.marker(false).map_or_else(|_| driver.finish(), |marker| marker.wait())
            }),
            Some(driver) => contain(|| driver.finish()),
        };
        self.settled = true;
        self.note(outcome);
    }

    fn release(&mut self, fence: Fence) {
        self.settle();
        self.free(|batch| drop(batch.list.held.drain(..fence.held)));
    }

    /// Drops objects of the batch. A panic there fails the queue, which must still get its runner
    /// back, or every later wait would hang.
    #[inline]
    fn free(&mut self, drop_objects: impl Fn(&mut Batch)) {
        let outcome = contain(|| {
            drop_objects(self.batch);
            Ok(())
        });
        // The list must not go on believing that it holds what it has dropped.
        let outcome = outcome.inspect_err(|_| self.batch.list.next_epoch());
        self.note(outcome);
    }

    /// The first error fails the queue.
    #[inline]
    fn note(&mut self, outcome: Result<()>) {
        if let (Err(error), None) = (outcome, &self.failure) {
            self.core.fail(&error);
            self.failure = Some(error);
        }
    }
}
