//! Queues: commands that run in order, on whichever thread gets to them first.
//!
//! Start with the two state machines: `cpu`, for commands that our own threads run, and `driver`,
//! for commands that go to a driver's stream. `state` puts both under one lock.
//!
//! | File | Job |
//! |---|---|
//! | this one, `direct` | Submitting a command, and issuing it to a driver |
//! | `batch` | Commands as they are stored |
//! | `run` | Running a batch, by giving each command to the queue's `Executor` |
//! | `wait` | Blocking the caller: sync, throttling, reset, reads and writes |
//! | `close` | Cancelling waits when the device is closed |

mod batch;
mod close;
mod cpu;
mod direct;
mod driver;
#[cfg(all(test, feature = "loom"))]
mod model;
mod run;
mod state;
mod wait;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use batch::{Command, Purpose};
pub(crate) use direct::LaunchSlot;
use driver::IssueGuard;
pub(crate) use state::Backlog;
pub(super) use state::QueueSet;
use state::{Core, Kind, State};

use super::executor::Executor;
use super::launch_list::{Held, LaunchList};
use super::recording::Recording;
use super::signal::Timeline;
use super::transfer::Transfer;
use super::{Buffer, Signal, Timestamp};
use crate::backend;
use crate::error::{Error, Result, error};
use crate::threads::sync::Deadline;
use crate::threads::workers::{LoopOwner, scheduler};

/// Runs commands in order. Other queues are ordered against it only by signals.
///
/// Submitting returns at once, unless the device is far behind. Once a command has failed, the
/// rest are skipped, and every call returns that error until [`reset`](Self::reset).
#[derive(Clone)]
pub struct Queue {
    core: Arc<Core>,
    executor: Arc<Executor>,
}

impl Queue {
    pub(super) fn new(
        set: &Arc<QueueSet>,
        stream: impl FnOnce(&Arc<LoopOwner>) -> Result<Box<dyn backend::Stream>>,
    ) -> Result<Self> {
        let (id, label) = (super::unique_ids(1), set.next_label());
        let owner = LoopOwner::new(id);
        let executor = Arc::new(Executor::new(stream(&owner)?, owner, label.clone()));
        Ok(Self { core: Core::new(set, id, label, &executor), executor })
    }

    /// A number that identifies this queue in the process.
    pub(crate) fn tag(&self) -> u64 {
        self.core.id
    }

    /// The owner to give to parallel loops that do this queue's work.
    pub(crate) fn loop_owner(&self) -> &LoopOwner {
        &self.executor.owner
    }

    /// Limits how many host threads one launch, copy or fill of this queue may use. 0, the default,
    /// leaves only the limit of `TGRT_THREADS`, which always applies.
    ///
    /// The limit applies to commands that start after this call, even if they are queued already.
    /// It has no effect on kernels that do not run on libtgrt's threads.
    pub fn set_threads(&self, threads: u32) {
        self.loop_owner().set_max_threads(threads);
    }

    /// Whether submitting may call a driver, and so must not be done under a pin.
    #[inline(always)]
    pub(crate) fn has_driver(&self) -> bool {
        self.core.has_driver()
    }

    /// The driver's own handle for the queue, such as a `cl_command_queue`, else 0.
    pub fn native(&self) -> u64 {
        self.executor.driver().map_or(0, |driver| driver.native())
    }

    /// Does as much of a launch as is allowed under a pin, and leaves any driver call in `slot`.
    /// Returns `None`, without calling `append`, if it would have to call or wait for a driver.
    ///
    /// # Safety
    /// As for [`push_launch`](Self::push_launch).
    #[inline(always)]
    pub(super) unsafe fn try_push_launch(
        &self,
        slot: &mut LaunchSlot,
        append: impl FnOnce(&mut LaunchList) -> Result<bool>,
    ) -> Result<Option<Backlog>> {
        let issuing = match &self.core.kind {
            Kind::Cpu(_) => None,
            Kind::Driver(driver) if !driver.takes_addresses => return Ok(None),
            Kind::Driver(driver) => {
                let Some(issuing) = driver.try_lock() else { return Ok(None) };
                Some(issuing)
            }
        };
        // SAFETY: the caller makes the same promise.
        unsafe { self.push_launch(issuing, slot, append) }.map(Some)
    }

    /// Pushes a launch and makes any driver call. This can block, so the thread must not be pinned.
    ///
    /// # Safety
    /// As for [`push_launch`](Self::push_launch).
    #[inline(always)]
    pub(super) unsafe fn push_and_issue_launch(
        &self,
        append: impl FnOnce(&mut LaunchList) -> Result<bool>,
    ) -> Result<Backlog> {
        let mut slot = LaunchSlot::default();
        // SAFETY: the caller makes the same promise.
        let backlog = unsafe { self.push_launch(self.lock_issuing(), &mut slot, append) }?;
        slot.issue().map(|()| backlog)
    }

    /// # Safety
    /// If `append` returns true, it has added one checked launch to the list, and held its objects.
    #[inline(always)]
    unsafe fn push_launch(
        &self,
        issuing: Option<IssueGuard<'_>>,
        slot: &mut LaunchSlot,
        append: impl FnOnce(&mut LaunchList) -> Result<bool>,
    ) -> Result<Backlog> {
        let (mut state, permit) = self.admit_with(issuing)?;
        let list = &mut state.cpu.open.list;
        if !append(list)? {
            return Ok(Backlog::default());
        }
        if let Some(mut permit) = permit
            && let Some(launch) = list.pop_into(&mut permit.words)
        {
            // SAFETY: the caller makes the same promises.
            return Ok(unsafe { permit.issue_later(state, launch, slot) });
        }
        state.cpu.push_launch();
        Ok(self.core.commit(state))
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

    pub(super) fn submit_transfer(&self, transfer: Transfer) -> Result<Backlog> {
        transfer.check_no_parameters()?;
        // Before locking, since the answer may take a driver call.
        let stream = self.executor.driver().filter(|&stream| transfer.suits(stream));
        let (mut state, permit) = self.admit()?;
        let Some((permit, stream)) = permit.zip(stream) else {
            state.cpu.push_transfer(transfer);
            return Ok(self.core.commit(state));
        };
        transfer.buffers().for_each(|buffer| state.cpu.open.list.hold(&buffer.block));
        // SAFETY: the stream can do the transfer, and the open batch holds its buffers.
        permit.issue(state, || unsafe { transfer.start(stream) })
    }

    /// Queues a replay. `buffers` has every buffer parameter, and `for_transfers` has those that
    /// transfers use, by index. An error in `buffers` refuses the replay.
    ///
    /// # Safety
    /// `values` and the buffers have been checked against the recording's parameters.
    pub(super) unsafe fn push_replay<'a>(
        &self,
        recording: &Arc<Recording>,
        values: &[u64],
        buffers: impl Iterator<Item = Result<&'a Buffer>>,
        for_transfers: Vec<Option<Buffer>>,
    ) -> Result<Backlog> {
        let can_issue = self
            .executor
            .driver()
            .is_some_and(|stream| recording.can_issue(stream, &for_transfers));
        let (mut state, permit) = self.admit()?;
        let list = &mut state.cpu.open.list;
        list.make_room(values.len())?;
        let before = list.checkpoint();
        for buffer in buffers {
            let buffer = buffer.inspect_err(|_| list.undo(before))?;
            list.hold(&buffer.block);
        }
        if self.has_driver() {
            list.held.push_back(Held::Graph { _recording: recording.clone() });
        }
        if let Some(permit) = permit.filter(|_| can_issue) {
            // SAFETY: the values are checked, and the open batch holds the graph and parameters.
            let started = permit
                .issue(state, || unsafe { recording.run(&self.executor, values, &for_transfers) });
            // Part of the graph may have run, so any error fails the queue.
            return started.inspect_err(|error| self.core.fail(error));
        }
        let first = list.words.len();
        list.words.extend_from_slice(values);
        state.cpu.push(Command::Replay {
            recording: recording.clone(),
            values: first..first + values.len(),
            buffers: for_transfers,
        });
        Ok(self.core.commit(state))
    }

    /// Raises `signal` to `value` once the earlier commands have finished.
    pub fn signal(&self, signal: &Signal, value: u64) -> Result<()> {
        self.submit_timeline_signal(signal.timeline(), value).map(Backlog::wait)
    }

    /// The thread may be pinned only if the queue [has no driver](Self::has_driver).
    pub(crate) fn submit_timeline_signal(
        &self,
        signal: &Arc<Timeline>,
        value: u64,
    ) -> Result<Backlog> {
        self.submit_signal_for(Purpose::Caller, signal, value)
    }

    #[inline]
    fn submit_signal_for(
        &self,
        purpose: Purpose,
        signal: &Arc<Timeline>,
        value: u64,
    ) -> Result<Backlog> {
        if self.has_driver() {
            return self.submit_signal_to_driver(purpose, signal, value);
        }
        let mut state = self.core.admit()?;
        state.cpu.push_signal(signal.clone(), value, purpose);
        Ok(self.core.commit(state))
    }

    /// Raises `signal` once the earlier commands have run or been skipped. This is never refused,
    /// even if the queue has just failed or filled up.
    pub(super) fn submit_done(&self, signal: &Arc<Timeline>, value: u64) -> Backlog {
        self.submit_signal_for(Purpose::Done, signal, value).unwrap_or_else(|_| {
            let mut state = self.core.state.lock();
            state.activate();
            state.cpu.push_signal(signal.clone(), value, Purpose::Done);
            self.core.commit(state)
        })
    }

    /// Holds back the later commands until `signal` is at least `value`.
    pub fn wait(&self, signal: &Signal, value: u64) -> Result<()> {
        self.submit_timeline_wait(signal.timeline(), value).map(Backlog::wait)
    }

    /// The thread may be pinned only if the queue [has no driver](Self::has_driver).
    pub(crate) fn submit_timeline_wait(
        &self,
        signal: &Arc<Timeline>,
        value: u64,
    ) -> Result<Backlog> {
        if self.has_driver()
            && let Some(backlog) = self.try_wait_on_device(signal, value)?
        {
            return Ok(backlog);
        }
        let mut state = self.core.admit()?;
        if signal.value() < value {
            state.cpu.push_wait(signal.clone(), value, Purpose::Caller);
        }
        Ok(self.core.commit(state))
    }

    /// Records the device's time once the earlier commands have finished.
    pub fn timestamp(&self) -> Result<Timestamp> {
        let timestamp = Timestamp::new(self.core.set.device_id);
        let (mut state, permit) = self.admit()?;
        if let Some(permit) = permit.filter(|permit| permit.stream().has_clock()) {
            // It counts as a command, so that a sync waits for it.
            let record = |time| timestamp.record(Ok(time));
            permit.issue(state, || self.executor.time().map(record))?.wait();
        } else {
            state.cpu.push(Command::Timestamp(timestamp.clone()));
            self.core.commit(state).wait();
        }
        Ok(timestamp)
    }

    /// Calls `callback`, on any thread, once the earlier commands have finished. Later commands
    /// wait for it. If the queue has failed, `callback` is still called, and is given the error. An
    /// error that it returns fails the queue. Calls from `callback` that could block are refused.
    pub fn callback(
        &self,
        callback: impl FnOnce(Option<&Error>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let callback = Command::Callback(Box::new(callback));
        let mut state = self.core.admit()?;
        state.cpu.push(callback);
        self.core.commit(state).wait();
        Ok(())
    }

    /// Waits for the commands submitted so far. With no timeout, this thread may run them itself.
    pub fn sync(&self, timeout: Option<Duration>) -> Result<()> {
        self.core.sync(Deadline::after(timeout))
    }

    /// Makes a failed queue usable again, after skipping its pending commands. Waits for the signal
    /// values that those commands would have set stop failing. On a healthy queue it does nothing.
    pub fn reset(&self) -> Result<()> {
        self.core.reset()
    }

    /// Refuses an object of the device with the id `device`, unless that is the queue's device.
    #[inline(always)]
    pub(super) fn check_device(&self, device: u64) -> Result<()> {
        if device == self.core.set.device_id { Ok(()) } else { Err(self.wrong_device()) }
    }

    #[cold]
    fn wrong_device(&self) -> Error {
        error!(
            InvalidArgument,
            "it belongs to another device than the queue ({}; each open is a device of its own)",
            self.core.set.device_name
        )
    }

    /// As [`copy`](Self::copy), and also in order with the work on `source_queue`.
    ///
    /// # Safety
    /// It follows [the rule for queued work](crate#safety).
    pub(super) unsafe fn copy_in_order_with(
        &self,
        source_queue: &Self,
        destination: &Buffer,
        source: &Buffer,
    ) -> Result<()> {
        let (writer, reader) = (&self.core, &source_queue.core);
        if Arc::ptr_eq(writer, reader) {
            // SAFETY: the caller makes the same promise.
            return unsafe { self.copy(destination, source) };
        }
        let transfer = Transfer::copy(destination, source)?;
        transfer.check_no_parameters()?;
        scheduler().start()?;
        // Lock both queues, in a fixed order, so that opposite copies cannot wait for each other.
        let (mut writing, mut reading) = if writer.id < reader.id {
            (writer.admit()?, reader.admit()?)
        } else {
            let reading = reader.admit()?;
            (writer.admit()?, reading)
        };
        let handshake = |from: &mut State, to: &mut State, purpose| {
            let signal = Arc::<Timeline>::default();
            from.cpu.push_signal(signal.clone(), 1, purpose);
            to.cpu.push_wait(signal, 1, purpose);
        };
        if reading.cpu.is_pending() {
            handshake(&mut reading, &mut writing, Purpose::SourceReady);
        }
        writing.cpu.push_transfer(transfer);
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
