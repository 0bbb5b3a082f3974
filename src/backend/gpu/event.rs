//! Events, which mark a stream's progress and order streams against each other.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use super::api::{Handle, attempt, shared};
use super::stream::RawStream;
use super::{call_in, status};
use crate::backend::Marker;
use crate::error::{Result, error};

/// An event of one stream. It keeps that alive, since HIP looks at it whenever the event is used.
pub struct Event {
    raw: usize,
    stream: Arc<RawStream>,
}

impl Event {
    /// Whoever waits for one sleeps. A caller that syncs waits for the stream instead, and spins.
    pub fn create(stream: &Arc<RawStream>, timed: bool) -> Result<Self> {
        let (mut raw, untimed) =
            (ptr::null_mut(), if timed { 0 } else { shared::EVENT_DISABLE_TIMING });
        // SAFETY: `raw` is writable.
        unsafe {
            call_in!(stream.context, event_create, &mut raw, shared::EVENT_BLOCKING_SYNC | untimed)
        }?;
        Ok(Self { raw: raw.expose_provenance(), stream: stream.clone() })
    }

    /// One that marks the end of the stream's work so far.
    pub fn recorded(stream: &Arc<RawStream>, timed: bool) -> Result<Self> {
        let event = Self::create(stream, timed)?;
        event.record().map(|()| event)
    }

    fn raw(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.raw)
    }

    pub fn record(&self) -> Result<()> {
        // SAFETY: both are live, and of one context.
        unsafe { call_in!(self.stream.context, event_record, self.raw(), self.stream.handle()) }
    }

    pub fn is_reached(&self) -> Result<bool> {
        let context = &self.stream.context;
        let (entered, function) = (context.enter()?, context.driver.api.event_query);
        // SAFETY: the event is live.
        match unsafe { attempt!(entered.vendor, function, self.raw()) } {
            code @ (0 | shared::NOT_READY) => Ok(code == 0),
            code => Err(status::failure(entered.vendor, function.name, code)),
        }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call_in!(self.stream.context, event_sync, self.raw()) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and a driver keeps it for whatever still waits for it.
        let _ = unsafe { call_in!(self.stream.context, event_destroy, self.raw()) };
    }
}

/// A point in a stream, which one thread may wait for while others use it without blocking.
pub struct GpuMarker {
    event: Event,
    /// Where waiting locks an event: one just after it, which is only ever waited for.
    for_waiting: Option<Event>,
}

impl GpuMarker {
    pub fn new(stream: &Arc<RawStream>, timed: bool) -> Result<Self> {
        let entered = stream.context.enter()?;
        let event = Event::recorded(stream, timed)?;
        let needs_two = entered.vendor.habits().waiting_locks_an_event;
        let for_waiting = needs_two.then(|| Event::recorded(stream, false)).transpose()?;
        Ok(Self { event, for_waiting })
    }

    /// Holds back the later work of `stream` until this is reached, if they have one driver.
    pub fn hold_back(&self, stream: &RawStream) -> Result<bool> {
        if !ptr::eq(self.event.stream.context.driver, stream.context.driver) {
            return Ok(false);
        }
        // SAFETY: both are live, and the event has been recorded.
        unsafe { call_in!(stream.context, stream_wait, stream.handle(), self.event.raw(), 0) }
            .map(|()| true)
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
            .ok_or_else(|| error!(Internal, "a marker of another driver"))?;
        let (start, end, mut milliseconds) = (&start.event, &self.event, 0.0);
        // SAFETY: both events are live, and the result is writable.
        unsafe {
            call_in!(end.stream.context, event_elapsed, &mut milliseconds, start.raw(), end.raw())
        }?;
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }
}
