//! How a submitter issues a command to a driver. [`driver`](super::driver) has the rules.

use std::mem::{self, ManuallyDrop};
use std::sync::Arc;

use super::Queue;
use super::batch::{Command, Purpose};
use super::driver::{DriverState, IssueGuard};
use super::state::{Backlog, Guard, Kind, State};
use crate::backend::{DriverStream, Launch, Marker};
use crate::error::{ErrorKind, Result};
use crate::runtime::signal::Timeline;
use crate::runtime::trace;

/// The right to issue one command: the issue lock of a queue that was in the Direct state.
pub struct Permit<'a> {
    queue: &'a Queue,
    pub words: IssueGuard<'a>,
}

impl Queue {
    /// Locks the queue for a submission, and gives a permit if the command may be issued. On a
    /// driver's queue this can sleep.
    #[inline(always)]
    pub(super) fn admit(&self) -> Result<(Guard<'_>, Option<Permit<'_>>)> {
        self.admit_with(self.lock_issuing())
    }

    #[inline(always)]
    pub(super) fn lock_issuing(&self) -> Option<IssueGuard<'_>> {
        match &self.core.kind {
            Kind::Driver(driver) => Some(driver.lock()),
            Kind::Cpu(_) => None,
        }
    }

    /// As [`admit`](Self::admit), for a caller that has the issue lock if the queue has one.
    #[inline(always)]
    pub(super) fn admit_with<'a>(
        &'a self,
        issuing: Option<IssueGuard<'a>>,
    ) -> Result<(Guard<'a>, Option<Permit<'a>>)> {
        // Tracing waits for each command in order to time it, which a submitter must not do.
        let issuing = issuing.filter(|_| !trace::is_on());
        let state = self.core.admit()?;
        let words = issuing.filter(|_| state.is_direct());
        Ok((state, words.map(|words| Permit { queue: self, words })))
    }

    /// Passes on a driver's answer to an issued command. A refusal leaves the queue healthy. A
    /// fault comes from earlier work, and fails it.
    #[inline(always)]
    pub(super) fn fail_on_fault<T>(&self, answer: Result<T>) -> Result<T> {
        if let Err(error) = &answer
            && error.kind() == ErrorKind::DeviceFault
        {
            self.core.fail(error);
        }
        answer
    }

    /// Issues a marker at which the signal is set, or else defers the signal.
    #[inline(never)]
    pub(super) fn submit_signal_to_driver(
        &self,
        purpose: Purpose,
        signal: &Arc<Timeline>,
        value: u64,
    ) -> Result<Backlog> {
        let (mut state, permit) = self.admit()?;
        let Some(permit) = permit else {
            state.cpu.push_signal(signal.clone(), value, purpose);
            return Ok(self.core.commit(state));
        };
        drop(state);
        let marker = self.fail_on_fault(permit.stream().marker(false))?;
        permit.signal_at(purpose, marker, signal, value)
    }

    /// Issues a wait for the marker at which `signal` reaches `value`. Returns `None` if there is
    /// no such marker or the driver cannot wait for it, and the wait must be deferred.
    #[inline(never)]
    pub(super) fn try_wait_on_device(
        &self,
        signal: &Arc<Timeline>,
        value: u64,
    ) -> Result<Option<Backlog>> {
        let Some((reached, marker)) = signal.marker_for(value) else { return Ok(None) };
        let (state, permit) = self.admit()?;
        drop(state);
        let Some(permit) = permit else { return Ok(None) };
        if !self.fail_on_fault(permit.stream().wait_for(&*marker))? {
            return Ok(None);
        }
        // A thread that has seen this queue pass the wait must also see the signal set.
        permit.signal_at(Purpose::Caller, marker, signal, reached).map(Some)
    }
}

impl State {
    #[inline(always)]
    fn is_direct(&self) -> bool {
        self.driver.as_ref().is_some_and(|driver| driver.is_direct(self.cpu.submitted()))
    }

    #[inline(always)]
    fn count_issued(&mut self) {
        self.cpu.count();
        self.driver.iter_mut().for_each(DriverState::count_issued);
    }
}

impl Permit<'_> {
    pub fn stream(&self) -> &dyn DriverStream {
        self.queue.executor.driver().expect("only a driver's queue gives permits")
    }

    /// Numbers a command, whose objects the open batch now holds, unlocks the queue, and calls
    /// `start` to make the driver call.
    pub fn issue(
        self,
        mut state: Guard<'_>,
        start: impl FnOnce() -> Result<()>,
    ) -> Result<Backlog> {
        state.count_issued();
        let backlog = self.queue.core.commit(state);
        self.queue.fail_on_fault(start()).map(|()| backlog)
    }

    /// As [`issue`](Self::issue), but leaves the driver call in `slot`, for after the caller has
    /// unpinned.
    ///
    /// # Safety
    /// `launch` has been checked, its arguments are in `self.words`, and the open batch holds its
    /// kernel and buffers.
    #[inline(always)]
    pub unsafe fn issue_later(
        self,
        mut state: Guard<'_>,
        launch: Launch,
        slot: &mut LaunchSlot,
    ) -> Backlog {
        state.count_issued();
        let backlog = self.queue.core.commit(state);
        // SAFETY: the command is now pending, and stays so until the issue lock is released
        // (invariant 2 of `driver`). Until then the core, which has the lock, and the executor are
        // alive even if every handle is freed (`Core`, and invariant 3). The copy is never dropped.
        let (queue, words) = unsafe {
            (
                ManuallyDrop::new(std::ptr::read(self.queue)),
                mem::transmute::<IssueGuard<'_>, IssueGuard<'static>>(self.words),
            )
        };
        slot.0 = Some(UnissuedLaunch { queue, launch, words });
        backlog
    }

    /// Queues the setting of `signal` for when `marker` is reached. Later commands are not
    /// deferred.
    fn signal_at(
        self,
        purpose: Purpose,
        marker: Arc<dyn Marker>,
        signal: &Arc<Timeline>,
        value: u64,
    ) -> Result<Backlog> {
        let (core, signal) = (&self.queue.core, signal.clone());
        let mut state = core.admit()?;
        if state.is_direct() {
            signal.promise_at(value, &marker);
            let command = Command::Signal { signal, value, purpose, after: Some(marker) };
            state.cpu.open.commands.push_back(command);
            state.count_issued();
        } else {
            // Another thread has deferred a command meanwhile, which the marker does not cover.
            state.cpu.push_signal(signal, value, purpose);
        }
        Ok(core.commit(state))
    }
}

/// Room for a launch that has its number and its permit, and lacks only the driver call. It borrows
/// nothing, so the C API can unpin before it makes that call.
///
/// Callers pass it by reference. Returning it would add some 50 instructions to every launch.
#[derive(Default)]
pub(crate) struct LaunchSlot(Option<UnissuedLaunch>);

struct UnissuedLaunch {
    /// Valid while `words` is held. Counting references would cost four atomic operations.
    queue: ManuallyDrop<Queue>,
    launch: Launch,
    words: IssueGuard<'static>,
}

impl LaunchSlot {
    /// Makes the driver call, if the slot has a launch, and releases the permit.
    #[inline(always)]
    pub fn issue(&mut self) -> Result<()> {
        let Some(UnissuedLaunch { queue, launch, words }) = &self.0 else { return Ok(()) };
        // SAFETY: `issue_later`'s caller has promised a checked launch whose objects are held.
        let answer = unsafe { queue.executor.launch(std::slice::from_ref(launch), words) };
        let answer = queue.fail_on_fault(answer);
        self.0 = None;
        answer
    }
}
