//! Runs a queue's commands, on a worker or on a caller's thread that is waiting for them.

use std::sync::Arc;

use super::batch::{Batch, Command, Fence, Purpose};
use super::cpu::{Blocker, Runner, Stop};
use super::driver::DriverState;
use super::state::{Core, Guard, Handoff, Kind};
use crate::backend::Marker;
use crate::error::{Error, Result, catch_panic};
use crate::runtime::callback;
use crate::runtime::executor::Executor;
use crate::runtime::launch_list::Held;
use crate::runtime::signal::Timeline;
use crate::threads::workers::{Next, Task, scheduler};

impl Core {
    /// Runs one batch of a queue that [can run](super::cpu::CpuState::can_run), stopping early at a
    /// fence after command number `goal`. The caller must then run the rest, or
    /// [leave](Self::leave).
    #[inline]
    pub fn run_batch<'a>(self: &'a Arc<Self>, state: Guard<'a>, goal: u64) -> Guard<'a> {
        self.run_batch_keeping(state, goal, None)
    }

    /// As [`run_batch`](Self::run_batch). If the last command wakes another queue, that queue may
    /// be left in `woken` instead of being scheduled.
    #[inline]
    fn run_batch_keeping<'a>(
        self: &'a Arc<Self>,
        mut state: Guard<'a>,
        goal: u64,
        woken: Option<&mut Woken>,
    ) -> Guard<'a> {
        let made_room = state.cpu.swap_batches();
        let mut runner = state.cpu.start();
        let failure = state.error().cloned();
        let active = state.driver.as_ref().and_then(DriverState::executor);
        if made_room {
            state.notify()
        } else {
            drop(state)
        }

        let executor = match &self.kind {
            Kind::Cpu(executor) => executor,
            Kind::Driver(driver) => {
                // Wait for a submitter that is still issuing the batch's last command.
                drop(driver.lock());
                active.as_ref().expect("a driver's queue with pending commands is active")
            }
        };
        let (Runner { batch, end }, is_drained) = (&mut *runner, !self.has_driver());
        let mut stop =
            Run { core: self, executor, batch, end: *end, goal, failure, is_drained, woken }.all();
        drop(active);

        let mut state = self.state.lock();
        if self.has_driver() && stop.completed == state.cpu.submitted() {
            state = self.deactivate(state);
        }
        // Another queue's fault may have failed this queue meanwhile.
        if state.failure.is_some() {
            stop.blocker = None;
        }
        state.cpu.stop(runner, stop);
        if !self.set.is_closed() {
            return state.notify_and_relock();
        }
        // The device is closed. Queues that wait on a signal which only this one could set must now
        // be cancelled.
        state.notify();
        self.set.cancel_after_stop(self);
        self.state.lock()
    }

    /// Releases a driver's stream. This comes before the commands count as completed, so that after
    /// a sync it is freeing the queue that destroys the stream, and never a worker at a later time.
    fn deactivate<'a>(&'a self, mut state: Guard<'a>) -> Guard<'a> {
        let executor = state.driver.as_mut().and_then(DriverState::deactivate);
        state.prepared = false;
        drop(state);
        drop(executor);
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
        state.cpu.scheduled = false;
        if state.cpu.can_run() {
            // A driver's queue waits for the driver before it stops, which would delay `woken`.
            let woken = (!self.has_driver()).then_some(&mut woken);
            state = self.run_batch_keeping(state, u64::MAX, woken);
        }
        let handoff = state.claim_handoff();
        drop(state);
        if handoff == Some(Handoff::Worker) {
            return Next::Again(self);
        }
        self.hand_off(handoff);
        woken.0.take().map_or(Next::Nothing, Next::Woken)
    }
}

/// A queue that a signal has woken. Dropping this schedules the queue, unless it was taken out.
struct Woken(Option<Arc<dyn Task>>);

impl Drop for Woken {
    #[inline]
    fn drop(&mut self) {
        scheduler().schedule_any(self.0.take());
    }
}

/// One pass of a runner over its batch, with no lock held.
struct Run<'a> {
    core: &'a Arc<Core>,
    executor: &'a Executor,
    batch: &'a mut Batch,
    /// The number of the batch's last command.
    end: u64,
    /// The number of the command that this thread is waiting for, or `u64::MAX` on a worker.
    goal: u64,
    /// If the queue has failed, commands are skipped, and their waiters get this error.
    failure: Option<Error>,
    /// Whether the driver is known to have finished all the commands of the batch so far.
    is_drained: bool,
    /// Where to leave a queue that the last command wakes, if this thread can run that queue next.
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
                        return Stop { completed: fence.submitted, blocker: None };
                    }
                    let mut state = self.core.state.lock();
                    state.cpu.advance(fence.submitted);
                    state.notify();
                }
                Command::Wait { signal, value, purpose, before } => {
                    self.release(before);
                    let outcome = match self.failure {
                        Some(_) => Some(Ok(())),
                        None => signal.poll(value, self.core),
                    };
                    let Some(outcome) = outcome else {
                        // The next run polls again. The objects before the wait are released
                        // already.
                        let before = Fence { held: 0, ..before };
                        let again =
                            Command::Wait { signal: signal.clone(), value, purpose, before };
                        self.batch.commands.push_front(again);
                        let blocker = Some(Blocker { signal, value, purpose });
                        return Stop { completed: before.submitted, blocker };
                    };
                    // The run goes on, so this thread cannot take a queue that it has woken.
                    self.keep_woken(None);
                    self.fail_on_error(outcome);
                }
                command => {
                    let outcome = catch_panic(|| self.execute(command));
                    self.fail_on_error(outcome);
                }
            }
        }
        if self.core.has_driver() {
            // Submitters can issue commands again while this thread waits for the driver.
            self.core.state.lock().driver.iter_mut().for_each(|driver| driver.catch_up(self.end));
            self.drain();
        }
        self.free(Batch::clear);
        Stop { completed: self.end, blocker: None }
    }

    #[inline]
    fn execute(&mut self, command: Command) -> Result<()> {
        match &command {
            Command::Signal { after: None, .. } | Command::Callback(_) => self.drain(),
            Command::Signal { .. } | Command::Fence(_) | Command::Wait { .. } => {}
            // A read or write waits for the driver itself, unless it is skipped.
            Command::Scoped(_) => self.is_drained |= self.failure.is_none(),
            Command::Launches(_)
            | Command::Transfer(_)
            | Command::Replay { .. }
            | Command::Timestamp(_) => self.is_drained = !self.core.has_driver(),
        }
        let (executor, list) = (self.executor, &self.batch.list);
        // SAFETY: each command was checked when it was pushed, and the list holds what it uses
        // until the driver has finished with it.
        unsafe {
            match (command, self.failure.as_ref()) {
                (Command::Launches(range), None) => {
                    return executor.launch(&list.launches[range], &list.words);
                }
                (Command::Transfer(transfer), None) => return executor.transfer(&transfer),
                (Command::Replay { recording, values, buffers }, None) => {
                    return recording.run(executor, &list.words[values], &buffers);
                }
                (Command::Scoped(call), failure) => return call.run(failure),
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
        let waited = after.map(|marker| catch_panic(|| marker.wait()));
        // The marker may be another queue's. Once it is reached, the value is due even if this
        // queue has failed.
        let is_due = matches!(waited, Some(Ok(()))) || purpose == Purpose::Done;
        self.fail_on_error(waited.unwrap_or(Ok(())));
        match self.failure.as_ref().filter(|_| !is_due) {
            None => match signal.set_promised(value) {
                Some(task) if self.is_about_to_stop() => self.keep_woken(Some(task)),
                task => scheduler().schedule_any(task),
            },
            Some(failure) => {
                let is_first = signal.fail(self.core.id, value, failure);
                if is_first
                    && purpose == Purpose::Caller
                    && let Some(failure) = &mut self.core.state.lock().failure
                {
                    failure.signals.push(signal);
                }
            }
        }
    }

    /// Whether the run will probably stop next, without calling the application on the way.
    fn is_about_to_stop(&self) -> bool {
        let held = &self.batch.list.held;
        let released = match self.batch.commands.front() {
            None => held.len(),
            Some(Command::Wait { before, .. }) => before.held,
            Some(_) => return false,
        };
        !held.range(..released).any(Held::may_call_application)
    }

    /// Keeps `task` for this thread to run next, if it can. Schedules the task that was kept
    /// before.
    #[inline]
    fn keep_woken(&mut self, task: Option<Arc<dyn Task>>) {
        let mut spare = Woken(task);
        if let Some(woken) = &mut self.woken {
            std::mem::swap(*woken, &mut spare);
        }
    }

    /// Waits until the driver has finished the commands so far.
    fn drain(&mut self) {
        let driver = (!self.is_drained).then(|| self.executor.driver()).flatten();
        // `finish` is cheaper than a marker, but may wait for work that is issued meanwhile, which
        // could occupy a worker indefinitely.
        let outcome = match driver {
            None => return,
            Some(driver) if self.goal == u64::MAX => catch_panic(|| {
                driver.marker(false).map_or_else(|_| driver.finish(), |marker| marker.wait())
            }),
            Some(driver) => catch_panic(|| driver.finish()),
        };
        self.is_drained = true;
        self.fail_on_error(outcome);
    }

    fn release(&mut self, fence: Fence) {
        self.drain();
        self.free(|batch| drop(batch.list.held.drain(..fence.held)));
    }

    /// Drops objects of the batch. A panic in a destructor fails the queue. It must not unwind
    /// further, or the queue would lose its runner and every later sync would hang.
    #[inline]
    fn free(&mut self, drop_objects: impl Fn(&mut Batch)) {
        let outcome = catch_panic(|| {
            drop_objects(self.batch);
            Ok(())
        });
        // A new epoch stops the list from treating the dropped objects as held.
        let outcome = outcome.inspect_err(|_| self.batch.list.next_epoch());
        self.fail_on_error(outcome);
    }

    #[inline]
    fn fail_on_error(&mut self, outcome: Result<()>) {
        if let (Err(error), None) = (outcome, &self.failure) {
            self.core.fail(&error);
            self.failure = Some(error);
        }
    }
}
