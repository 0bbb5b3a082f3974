//! Events: points in a stream that the host and other streams can wait for.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::abi::Handle;
use crate::scheduler::{self, JobEnd, Work};
use crate::state::{Machine, Vendor, lock};
use crate::status::{INVALID_HANDLE, NOT_READY, Result};
use crate::{refuse, report, require};

#[derive(Clone)]
pub(crate) struct Event {
    pub context: Handle,
    timed: bool,
    /// Where it was last recorded. An event that was never recorded counts as complete.
    point: Option<JobEnd>,
    /// When the stream reached the latest recording.
    time: Arc<OnceLock<Instant>>,
    /// The stream on which it was last recorded.
    stream: Option<Handle>,
    /// How many threads are waiting for it.
    waiters: usize,
}

impl Machine {
    /// Looks up an event, for a call in which HIP reads the stream that the event was recorded on.
    fn use_event(&mut self, handle: Handle) -> Result<Event> {
        let event = self.events.get(handle)?.clone();
        let is_orphan = event.stream.is_some_and(|stream| !self.streams.live.contains_key(&stream));
        if self.vendor == Vendor::Hip && is_orphan {
            report::violation("the event's stream is destroyed, and HIP would read freed memory");
        }
        Ok(event)
    }

    /// As [`use_event`](Self::use_event), for a call that is not meant to block.
    fn use_event_without_blocking(&mut self, handle: Handle) -> Result<Event> {
        let event = self.use_event(handle)?;
        if self.vendor == Vendor::Hip && event.waiters > 0 && self.is_pending(&event) {
            report::violation(
                "another thread waits for the event, and HIP would block this thread too",
            );
        }
        Ok(event)
    }

    fn is_pending(&self, event: &Event) -> bool {
        event.point.is_some_and(|point| !self.scheduler.reached(point))
    }
}

/// Makes an event in the current context.
pub fn create(timed: bool) -> Result<Handle> {
    let mut machine = lock()?;
    let (context, handle) = (machine.current()?, machine.new_handle());
    machine.events.live.insert(
        handle,
        Event { context, timed, point: None, time: Arc::default(), stream: None, waiters: 0 },
    );
    Ok(handle)
}

/// Destroys an event at once. Streams that already wait for it continue to wait.
pub fn destroy(event: Handle) -> Result {
    let mut machine = lock()?;
    let context = machine.events.get(event)?.context;
    machine.require_any_context(context)?;
    machine.events.remove(event)
}

/// Records the event after the work that is now in `stream`.
pub fn record(handle: Handle, stream: Handle) -> Result {
    let mut machine = lock()?;
    let (stream, context) = machine.find_stream(stream)?;
    machine.require_owner(context)?;
    let event = machine.events.get(handle)?.clone();
    require!(event.context == context, INVALID_HANDLE, "the event is from another context");
    if machine.vendor == Vendor::Hip && machine.is_pending(&event) {
        report::violation("HIP leaves it undefined to record an event that is still pending");
    }
    let time = Arc::default();
    let point = machine.submit(stream, Work::Timestamp(Arc::clone(&time)), None);
    machine
        .events
        .live
        .insert(handle, Event { point: Some(point), time, stream: Some(stream), ..event });
    scheduler::throttle(machine, point);
    Ok(())
}

/// Makes later work in `stream` wait for the event's latest recording. The event may belong to any
/// context.
pub fn wait_in_stream(stream: Handle, event: Handle) -> Result {
    let mut machine = lock()?;
    let (stream, context) = machine.find_stream(stream)?;
    machine.require_owner(context)?;
    let recorded_point = machine.use_event_without_blocking(event)?.point;
    let point = machine.submit(stream, Work::Nothing, recorded_point);
    scheduler::throttle(machine, point);
    Ok(())
}

/// Succeeds if the event has been reached. Unlike a wait, polling does not make the work start
/// sooner.
pub fn query(event: Handle) -> Result {
    let mut machine = lock()?;
    let event = machine.use_event_without_blocking(event)?;
    machine.require_no_fault(event.context)?;
    machine.require_no_capture()?;
    if machine.is_pending(&event) { Err(NOT_READY) } else { Ok(()) }
}

/// Waits until the event is reached.
pub fn synchronize(event: Handle) -> Result {
    let mut machine = lock()?;
    let Event { context, point, .. } = machine.use_event(event)?;
    machine.require_any_context(context)?;
    machine.require_no_capture()?;
    let Some(point) = point else { return Ok(()) };
    machine.events.get(event)?.waiters += 1;
    machine = scheduler::wait(machine, point);
    machine.events.live.entry(event).and_modify(|event| event.waiters -= 1);
    machine.require_no_fault(context).map(drop)
}

/// The milliseconds from one event to another, negative if `end` came first.
pub fn elapsed(start: Handle, end: Handle) -> Result<f32> {
    let mut machine = lock()?;
    let (start, end) = (machine.events.get(start)?.clone(), machine.events.get(end)?.clone());
    machine.require_any_context(start.context)?;
    require!(
        start.context == end.context,
        INVALID_HANDLE,
        "the events belong to different contexts"
    );
    require!(start.timed && end.timed, INVALID_HANDLE, "an event has timing disabled");
    if start.point.is_none() || end.point.is_none() {
        return Err(refuse(INVALID_HANDLE, "an event has never been recorded"));
    }
    let (&start, &end) = start.time.get().zip(end.time.get()).ok_or(NOT_READY)?;
    // One of the two differences saturates at zero.
    Ok(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
}
