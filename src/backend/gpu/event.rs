//! Events, which mark a stream's progress and order one stream after another.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use super::api::{EventHandle, Status};
use super::call::{failure, status_of};
use super::context::call_in;
use super::raw_stream::RawStream;
use crate::backend::Marker;
use crate::error::{Result, error};

/// An event that is recorded on one stream.
pub struct Event {
    handle: EventHandle,
    /// Kept alive because some drivers read the stream whenever the event is used.
    stream: Arc<RawStream>,
}

impl Event {
    /// Creates an event whose waiters sleep. A queue sync needs lower latency, so it waits for the
    /// stream instead, which spins.
    pub fn create(stream: &Arc<RawStream>, timed: bool) -> Result<Self> {
        let constants = &stream.context.driver.constants;
        let timing = if timed { 0 } else { constants.event_disable_timing };
        let (mut handle, flags) = (EventHandle::default(), constants.event_blocking_sync | timing);
        // SAFETY: `handle` is writable.
        unsafe { call_in!(stream.context, event_create(&mut handle, flags)) }?;
        Ok(Self { handle, stream: stream.clone() })
    }

    /// Creates an event, and records it after the work submitted to `stream` so far.
    pub fn recorded(stream: &Arc<RawStream>, timed: bool) -> Result<Self> {
        let event = Self::create(stream, timed)?;
        event.record().map(|()| event)
    }

    pub fn record(&self) -> Result<()> {
        // SAFETY: the event and the stream are live, and belong to one context.
        unsafe { call_in!(self.stream.context, event_record(self.handle, self.stream.handle)) }
    }

    pub fn is_reached(&self) -> Result<bool> {
        let guard = self.stream.context.enter()?;
        // SAFETY: the event is live.
        match unsafe { status_of!(guard.vendor, guard.api.event_query(self.handle)) } {
            Status::SUCCESS => Ok(true),
            status if status == self.stream.context.driver.constants.not_ready => Ok(false),
            status => Err(failure(guard.vendor, guard.api.event_query.name, status)),
        }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call_in!(self.stream.context, event_sync(self.handle)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: we created the event. If a stream still waits for it, the driver defers the free.
        let _ = unsafe { call_in!(self.stream.context, event_destroy(self.handle)) };
    }
}

/// A point in a stream. One thread may wait for it while other threads poll it without blocking.
pub struct GpuMarker {
    event: Event,
    /// On a driver where waiting locks an event: a second event, recorded just after the first and
    /// used only for waiting.
    for_waiting: Option<Event>,
}

impl GpuMarker {
    pub fn new(stream: &Arc<RawStream>, timed: bool) -> Result<Self> {
        let _guard = stream.context.enter()?;
        let event = Event::recorded(stream, timed)?;
        let needs_two = stream.context.driver.quirks.waiting_locks_event;
        let for_waiting = needs_two.then(|| Event::recorded(stream, false)).transpose()?;
        Ok(Self { event, for_waiting })
    }

    /// Makes the later work of `stream` wait for this marker. Returns false, and does nothing, if
    /// the stream belongs to another vendor's driver.
    pub fn make_stream_wait(&self, stream: &RawStream) -> Result<bool> {
        if !ptr::eq(self.event.stream.context.driver, stream.context.driver) {
            return Ok(false);
        }
        // SAFETY: the stream and the event are live, and the event has been recorded.
        unsafe { call_in!(stream.context, stream_wait(stream.handle, self.event.handle, 0)) }?;
        Ok(true)
    }
}

impl Marker for GpuMarker {
    fn is_reached(&self) -> Result<bool> {
        self.event.is_reached()
    }

    fn wait(&self) -> Result<()> {
        self.for_waiting.as_ref().unwrap_or(&self.event).wait()
    }

    fn nanoseconds_since(&self, start: &dyn Marker) -> Result<i64> {
        let start = (start as &dyn Any)
            .downcast_ref::<Self>()
            .ok_or_else(|| error!(Internal, "the start marker belongs to another backend"))?;
        let (start, end, mut milliseconds) = (start.event.handle, self.event.handle, 0.0);
        let context = &self.event.stream.context;
        // SAFETY: both events are live, and the result is writable.
        unsafe { call_in!(context, event_elapsed(&mut milliseconds, start, end)) }?;
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }
}
