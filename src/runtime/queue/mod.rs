//! Queues: commands that run in order, on whichever thread gets to them first.
//!
//! Submitters append to an open batch under a short lock. A runner, which is a worker or a host
//! thread in an untimed wait, swaps that batch for its own empty one and runs it with no lock
//! held. So a stream of launches crosses between cores once per batch, not once per launch, and a
//! launch followed by a sync never leaves its thread.
//!
//! This file submits. `state` is the shared state, `run` goes through a batch, `wait` blocks the
//! host, `direct` is the short way onto a driver's stream, `set` is all of a device's queues, and
//! `sequence` orders replays across queues.

mod batch;
mod direct;
mod executor;
mod run;
mod sequence;
mod set;
mod state;
mod wait;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use batch::{Command, Purpose};
pub(super) use executor::Executor;
pub(crate) use sequence::Sequence;
pub(super) use set::QueueSet;
use state::{Core, State};

use super::launch_list::{Held, NoParameters};
use super::signal::Timeline;
use super::transfer::Transfer;
use super::{Arg, Arguments, Buffer, Graph, Grid, Kernel, Signal, Timestamp};
use crate::backend;
use crate::error::{Error, Result, error};
use crate::threads::sync::Deadline;

/// Runs commands in order. Other queues are ordered against it only by signals.
///
/// Submitting returns at once, unless the device is far behind. Once a command has failed, the
/// rest are skipped, and every call returns that error until [`reset`](Self::reset).
#[derive(Clone)]
pub struct Queue {
    core: Arc<Core>,
    executor: Arc<Executor>,
}

/// What is left of a submission: waiting for the device to catch up, if it is far behind. It is
/// separate so that the C API can stop borrowing handles first.
#[must_use]
pub(crate) struct Backlog(Option<Arc<Core>>);

impl Backlog {
    #[inline(always)]
    pub fn wait(self) {
        if let Some(core) = self.0 {
            core.throttle();
        }
    }
}

impl Queue {
    pub(super) fn new(
        set: &Arc<QueueSet>,
        stream: impl FnOnce(u64) -> Result<Box<dyn backend::Stream>>,
    ) -> Result<Self> {
        let (id, label) = (super::unique_ids(1), set.next_label());
        let executor = Arc::new(Executor::new(stream(id)?, id, label.clone()));
        let core = Arc::new(Core::new(set, id, label, &executor));
        set.add(&core);
        Ok(Self { core, executor })
    }

    /// The tag of the loops that this queue spreads over the workers.
    pub(crate) fn tag(&self) -> u64 {
        self.core.id
    }

    pub(super) fn has_driver(&self) -> bool {
        self.core.has_driver
    }

    /// The driver's own handle for the queue, such as a `cl_command_queue`, else 0.
    pub fn native(&self) -> u64 {
        self.executor.driver().map_or(0, |driver| driver.native())
    }

    /// Runs `kernel` once for each group of `grid`. The arguments are checked and copied.
    ///
    /// # Safety
    /// The kernel stays within its buffers and has no other undefined behaviour with these
    /// arguments, and the launch follows [the rule for queued work](crate#safety).
    pub unsafe fn launch(&self, kernel: &Kernel, grid: &Grid, args: &[Arg<'_>]) -> Result<()> {
        self.submit_launch(kernel, grid, args).map(Backlog::wait)
    }

    #[inline(always)]
    pub(crate) fn submit_launch(
        &self,
        kernel: &Kernel,
        grid: &Grid,
        args: &(impl Arguments + ?Sized),
    ) -> Result<Backlog> {
        if kernel.0.device_id != self.core.set.device_id {
            return Err(kernel.blame(self.foreign()));
        }
        kernel.with_signature(args, |kernel| {
            let (mut state, direct) = self.admit_direct()?;
            let list = &mut state.open.list;
            if !list.push(kernel, grid, args, &mut NoParameters)? {
                return Ok(Backlog(None));
            }
            if let Some(mut direct) = direct
                && let Some(launch) = list.pop_into(&mut direct.words)
            {
                // SAFETY: the launch has been checked, and the open batch holds what it uses.
                return direct.issue(state, |direct| unsafe {
                    self.executor.launch(&[launch], &direct.words)
                });
            }
            state.push_launch();
            Ok(self.core.commit(state))
        })
    }

    /// Copies between buffers of one size on any devices. Overlapping ranges work as in `memmove`.
    /// It is ordered only against this queue; [`Buffer::copy_from`] is the safe form.
    ///
    /// # Safety
    /// It follows [the rule for queued work](crate#safety).
    pub unsafe fn copy(&self, destination: &Buffer, source: &Buffer) -> Result<()> {
        self.submit_transfer(Transfer::copy(destination, source)?).map(Backlog::wait)
    }

    /// Repeats a pattern of 1, 2, 4, 8 or 16 bytes over `destination`.
    ///
    /// # Safety
    /// It follows [the rule for queued work](crate#safety).
    pub unsafe fn fill(&self, destination: &Buffer, pattern: &[u8]) -> Result<()> {
        self.submit_transfer(Transfer::fill(destination, pattern)?).map(Backlog::wait)
    }

    fn submit_transfer(&self, transfer: Transfer) -> Result<Backlog> {
        transfer.check_real()?;
        // Before locking, since the answer may take a call to the driver.
        let suits = self.executor.driver().is_some_and(|driver| transfer.suits(driver));
        let (mut state, direct) = self.admit_direct()?;
        match direct.filter(|_| suits) {
            Some(direct) => {
                transfer.buffers().for_each(|buffer| state.open.list.hold(&buffer.block));
                // SAFETY: it suits the stream, and the open batch holds its buffers.
                direct.issue(state, |direct| unsafe { transfer.start(direct.driver) })
            }
            None => {
                state.push_transfer(transfer);
                Ok(self.core.commit(state))
            }
        }
    }

    /// Replays `graph` with these parameters, which are checked and copied.
    ///
    /// # Safety
    /// Each of its commands meets the conditions of [`launch`](Self::launch), [`copy`](Self::copy)
    /// or [`fill`](Self::fill).
    pub unsafe fn replay(&self, graph: &Graph, parameters: &[Arg<'_>]) -> Result<()> {
        self.submit_replay(graph, parameters).map(Backlog::wait)
    }

    pub(crate) fn submit_replay(
        &self,
        graph: &Graph,
        parameters: &(impl Arguments + ?Sized),
    ) -> Result<Backlog> {
        if graph.queue().core.set.device_id != self.core.set.device_id {
            return Err(self.foreign().context("cannot replay the graph"));
        }
        graph.bind(parameters, |values, buffers, for_transfers| {
            let suits =
                self.executor.driver().is_some_and(|driver| graph.suits(driver, &for_transfers));
            let (mut state, direct) = self.admit_direct()?;
            let list = &mut state.open.list;
            list.make_room(values.len())?;
            let before = list.checkpoint();
            for buffer in buffers {
                let buffer = buffer.inspect_err(|_| list.undo(before))?;
                list.hold(&buffer.block);
            }
            if self.core.has_driver {
                list.held.push_back(Held::Graph { _graph: graph.clone() });
            }
            if let Some(direct) = direct.filter(|_| suits) {
                // SAFETY: the values are bound, and the open batch holds the graph and parameters.
                let started = direct
                    .issue(state, |_| unsafe { graph.run(&self.executor, values, &for_transfers) });
                // Some of the graph may have run, so this is no mere refusal.
                return started.inspect_err(|error| self.core.fail(error));
            }
            let first = list.words.len();
            list.words.extend_from_slice(values);
            state.push(Command::Replay {
                graph: graph.clone(),
                values: first..first + values.len(),
                buffers: for_transfers,
            });
            Ok(self.core.commit(state))
        })
    }

    /// Raises `signal` to `value` once the commands before have finished.
    pub fn signal(&self, signal: &Signal, value: u64) -> Result<()> {
        self.submit_signal(signal, value).map(Backlog::wait)
    }

    pub(crate) fn submit_signal(&self, signal: &Signal, value: u64) -> Result<Backlog> {
        self.submit_signal_for(Purpose::Caller, signal.timeline(), value)
    }

    #[inline]
    fn submit_signal_for(
        &self,
        purpose: Purpose,
        signal: &Arc<Timeline>,
        value: u64,
    ) -> Result<Backlog> {
        let (mut state, direct) = self.admit_direct()?;
        let Some(direct) = direct else {
            state.push_signal(signal.clone(), value, purpose);
            return Ok(self.core.commit(state));
        };
        drop(state);
        let marker = direct.refusable(direct.driver.marker(false))?;
        direct.signal_at(purpose, marker, signal, value)
    }

    /// Holds back the commands after until `signal` is at least `value`.
    pub fn wait(&self, signal: &Signal, value: u64) -> Result<()> {
        self.submit_wait(signal, value).map(Backlog::wait)
    }

    pub(crate) fn submit_wait(&self, signal: &Signal, value: u64) -> Result<Backlog> {
        self.submit_wait_for(signal.timeline(), value)
    }

    #[inline]
    fn submit_wait_for(&self, signal: &Arc<Timeline>, value: u64) -> Result<Backlog> {
        let (mut state, direct) = self.admit_direct()?;
        if let Some((direct, (reached, marker))) =
            direct.and_then(|direct| Some((direct, signal.marker_for(value)?)))
        {
            drop(state);
            if direct.refusable(direct.driver.wait_for(&*marker))? {
                // Whoever has seen this queue pass the wait must also see the signal set.
                return direct.signal_at(Purpose::Caller, marker, signal, reached);
            }
            state = self.core.admit()?;
        }
        if signal.value() < value {
            state.push_wait(signal.clone(), value, Purpose::Caller);
        }
        Ok(self.core.commit(state))
    }

    /// Notes the device's time once the commands before have finished.
    pub fn timestamp(&self) -> Result<Timestamp> {
        let timestamp = Timestamp::new(self.core.set.device_id);
        let (mut state, direct) = self.admit_direct()?;
        if let Some(direct) = direct.filter(|direct| direct.driver.has_clock()) {
            // It counts as a command, so that a sync waits for it.
            let record = |time| timestamp.record(Ok(time));
            direct.issue(state, |_| self.executor.time().map(record))?.wait();
        } else {
            state.push(Command::Timestamp(timestamp.clone()));
            self.core.commit(state).wait();
        }
        Ok(timestamp)
    }

    /// Calls the host, on any thread, once the commands before have finished; the commands after
    /// wait for it. If the queue has failed it is still called, with the error. An error that it
    /// returns fails the queue. It must not block on libtgrt, and such calls are refused.
    pub fn callback(
        &self,
        callback: impl FnOnce(Option<&Error>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let callback = Command::Callback(Box::new(callback));
        let mut state = self.core.admit()?;
        state.push(callback);
        self.core.commit(state).wait();
        Ok(())
    }

    /// Waits for the commands submitted so far. With no timeout, this thread may run them itself.
    pub fn sync(&self, timeout: Option<Duration>) -> Result<()> {
        self.core.sync(Deadline::after(timeout))
    }

    /// Makes a failed queue usable again, once it has skipped what it held, and takes back the
    /// failure of the signal values that it would have set. On a healthy queue it does nothing.
    pub fn reset(&self) -> Result<()> {
        self.core.reset()
    }

    #[cold]
    fn foreign(&self) -> Error {
        error!(
            InvalidArgument,
            "it belongs to another device than the queue ({}; each open is a device of its own)",
            self.core.set.device_name
        )
    }
}

impl Buffer {
    /// Queues a copy from `source`, which has the same size, in order with the work on the default
    /// queues of both buffers' devices.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        let (writer, reader) = (&self.queue().core, &source.queue().core);
        if Arc::ptr_eq(writer, reader) {
            // SAFETY: both buffers belong to this queue, where all safe calls on them run.
            return unsafe { self.queue().copy(self, source) };
        }
        let transfer = Transfer::copy(self, source)?;
        transfer.check_real()?;
        crate::threads::workers::get().start()?;
        // Both at once and in a fixed order, so that opposite copies cannot wait for each other.
        let (mut writing, mut reading) = if writer.id < reader.id {
            (writer.admit()?, reader.admit()?)
        } else {
            let reading = reader.admit()?;
            (writer.admit()?, reading)
        };
        let handshake = |from: &mut State, to: &mut State, purpose| {
            let signal = Arc::<Timeline>::default();
            from.push_signal(signal.clone(), 1, purpose);
            to.push_wait(signal, 1, purpose);
        };
        if reading.is_pending() {
            handshake(&mut reading, &mut writing, Purpose::SourceReady);
        }
        writing.push_transfer(transfer);
        handshake(&mut writing, &mut reading, Purpose::Done);
        drop(reading);
        let backlogs = [writer.commit(writing), reader.commit(reader.state.lock())];
        backlogs.into_iter().for_each(Backlog::wait);
        Ok(())
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.core.label)
    }
}
