//! Streams, and the events that mark their progress and order them against each other.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use super::api::{self, Handle, call, shared};
use super::memory::GpuMemory;
use super::{Context, call_in, graph, kernel};
use crate::backend::{DriverStream, Launch, Marker, NativeGraph, Pattern, Side, Stream};
use crate::error::{Result, bail, error};

pub struct GpuStream {
    raw: usize,
    is_ours: bool,
    pub(super) context: Arc<Context>,
}

/// A copy that a stream can do by itself.
enum Route<'a> {
    Upload(u64, *const u8),
    Download(*mut u8, u64),
    Within(u64, u64),
    Between((&'a Context, u64), (&'a Context, u64)),
}

impl GpuStream {
    pub fn create(context: &Arc<Context>) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: `raw` is writable.
        unsafe { call_in!(context, stream_create, &mut raw, shared::STREAM_NON_BLOCKING) }?;
        Ok(Self { raw: raw.expose_provenance(), is_ours: true, context: context.clone() })
    }

    /// # Safety
    /// `native` is a stream that outlives the result, or 0 for the default one.
    pub unsafe fn adopt(context: &Arc<Context>, native: u64) -> Result<Self> {
        let stream = Self { raw: native as usize, is_ours: false, context: context.clone() };
        // SAFETY: the caller promises a live stream.
        if !unsafe { context.enter()?.vendor.owns_stream(stream.raw()) }? {
            bail!(
                InvalidArgument,
                "the stream is not one of the primary context of {}",
                context.info.name.display()
            );
        }
        Ok(stream)
    }

    pub fn raw(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.raw)
    }

    fn route<'a>(&self, destination: Side<'a>, source: Side<'a>, size: usize) -> Option<Route<'a>> {
        let is_here = |(context, _): &(&Context, u64)| context.is_same_device(&self.context);
        let is_pinned = |host: *mut u8| self.context.driver.pinned.covers(host, size);
        match (destination, GpuMemory::locate(destination), source, GpuMemory::locate(source)) {
            (_, Some(to), Side::Host(from), _) => {
                (is_here(&to) && is_pinned(from)).then_some(Route::Upload(to.1, from))
            }
            (Side::Host(to), _, _, Some(from)) => {
                (is_here(&from) && is_pinned(to)).then_some(Route::Download(to, from.1))
            }
            (_, Some(to), _, Some(from)) if is_here(&to) && is_here(&from) => {
                (to.1.abs_diff(from.1) >= size as u64).then_some(Route::Within(to.1, from.1))
            }
            (_, Some(to), _, Some(from)) => ((is_here(&to) || is_here(&from))
                && self.context.reaches(to.0)
                && self.context.reaches(from.0))
            .then_some(Route::Between(to, from)),
            _ => None,
        }
    }

    /// The address of a fill, and the width at which the driver can do it.
    fn fill_width(&self, destination: Side<'_>, pattern: &Pattern) -> Option<(u64, usize)> {
        let (_, address) = GpuMemory::locate(destination)
            .filter(|(context, _)| context.is_same_device(&self.context))?;
        let width = [1, 2, 4]
            .into_iter()
            .find(|&width| pattern.bytes[width..] == pattern.bytes[..16 - width])?;
        address.is_multiple_of(width as u64).then_some((address, width))
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        if self.is_ours {
            // SAFETY: the stream is ours, and is not used again.
            let _ = unsafe { call_in!(self.context, stream_destroy, self.raw()) };
        }
    }
}

impl Stream for GpuStream {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        let (entered, function) = (self.context.enter()?, self.context.driver.api.launch);
        for launch in launches.iter().filter(|launch| !launch.groups.contains(&0)) {
            // SAFETY: the caller promises a live kernel and checked arguments.
            unsafe {
                kernel::with_node(launch, words, |node| {
                    let ([x, y, z], [u, v, w]) = (node.groups, node.local);
                    call!(
                        entered.vendor,
                        function,
                        node.function,
                        x,
                        y,
                        z,
                        u,
                        v,
                        w,
                        node.shared_bytes,
                        self.raw(),
                        ptr::null_mut(),
                        node.extra
                    )
                })
            }?;
        }
        Ok(())
    }

    fn driver(&self) -> Option<&dyn DriverStream> {
        Some(self)
    }
}

impl DriverStream for GpuStream {
    fn native(&self) -> u64 {
        self.raw as u64
    }

    unsafe fn replay(
        &self,
        graph: &NativeGraph,
        launches: &[Launch],
        words: &[u64],
    ) -> Result<bool> {
        // SAFETY: the caller makes the same promises.
        unsafe { graph::replay(self, graph, launches, words) }
    }

    fn can_copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> bool {
        self.route(destination, source, size).is_some()
    }

    unsafe fn copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for both sides until the copy is done.
        unsafe {
            match self.route(destination, source, size) {
                Some(Route::Upload(to, from)) => {
                    call_in!(self.context, upload, to, from, size, self.raw())
                }
                Some(Route::Download(to, from)) => {
                    call_in!(self.context, download, to, from, size, self.raw())
                }
                Some(Route::Within(to, from)) => {
                    call_in!(self.context, copy, to, from, size, self.raw())
                }
                Some(Route::Between(to, from)) => self.context.enter()?.vendor.copy_between(
                    (to.1, to.0.current),
                    (from.1, from.0.current),
                    size,
                    self.raw(),
                ),
                None => bail!(Internal, "the GPU was given a copy that it cannot do"),
            }
        }
    }

    fn can_fill(&self, destination: Side<'_>, pattern: &Pattern) -> bool {
        self.fill_width(destination, pattern).is_some()
    }

    unsafe fn fill(&self, destination: Side<'_>, size: usize, pattern: &Pattern) -> Result<()> {
        let [a, b, c, d, ..] = pattern.bytes;
        // SAFETY: the caller vouches for the range, which is a whole number of patterns.
        unsafe {
            match self.fill_width(destination, pattern) {
                Some((address, 1)) => call_in!(self.context, fill_8, address, a, size, self.raw()),
                Some((address, 2)) => call_in!(
                    self.context,
                    fill_16,
                    address,
                    u16::from_le_bytes([a, b]),
                    size / 2,
                    self.raw()
                ),
                Some((address, _)) => call_in!(
                    self.context,
                    fill_32,
                    address,
                    u32::from_le_bytes([a, b, c, d]),
                    size / 4,
                    self.raw()
                ),
                None => bail!(Internal, "the GPU was given a fill that it cannot do"),
            }
        }
    }

    fn marker(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let _entered = self.context.enter()?;
        let event = Event::create(&self.context, timed)?;
        event.record(self).map(|()| Arc::new(event) as _)
    }

    fn wait_for(&self, marker: &dyn Marker) -> Result<bool> {
        let event = (marker as &dyn Any).downcast_ref::<Event>();
        let Some(event) = event.filter(|event| ptr::eq(event.context.driver, self.context.driver))
        else {
            return Ok(false);
        };
        // SAFETY: both are live, and the event has been recorded.
        unsafe { call_in!(self.context, stream_wait, self.raw(), event.raw(), 0) }.map(|()| true)
    }

    fn has_clock(&self) -> bool {
        true
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call_in!(self.context, stream_sync, self.raw()) }
    }
}

pub struct Event {
    raw: usize,
    context: Arc<Context>,
}

impl Event {
    /// Whoever waits for one sleeps. A caller that syncs waits for the stream instead, and spins.
    pub fn create(context: &Arc<Context>, timed: bool) -> Result<Self> {
        let (mut raw, untimed) =
            (ptr::null_mut(), if timed { 0 } else { shared::EVENT_DISABLE_TIMING });
        // SAFETY: `raw` is writable.
        unsafe {
            call_in!(context, event_create, &mut raw, shared::EVENT_BLOCKING_SYNC | untimed)
        }?;
        Ok(Self { raw: raw.expose_provenance(), context: context.clone() })
    }

    fn raw(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.raw)
    }

    pub fn record(&self, stream: &GpuStream) -> Result<()> {
        // SAFETY: both are live, and of one context.
        unsafe { call_in!(self.context, event_record, self.raw(), stream.raw()) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and a driver keeps it for whatever still waits for it.
        let _ = unsafe { call_in!(self.context, event_destroy, self.raw()) };
    }
}

impl Marker for Event {
    fn is_reached(&self) -> Result<bool> {
        let (entered, function) = (self.context.enter()?, self.context.driver.api.event_query);
        // SAFETY: the event is live.
        match unsafe { (function.call)(self.raw()) } {
            code @ (0 | shared::NOT_READY) => Ok(code == 0),
            code => Err(api::failure(entered.vendor, function.name, code)),
        }
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call_in!(self.context, event_sync, self.raw()) }
    }

    fn nanoseconds_since(&self, start: &dyn Marker) -> Result<i64> {
        let start = (start as &dyn Any)
            .downcast_ref::<Self>()
            .ok_or_else(|| error!(Internal, "a marker of another driver"))?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are live, and the result is writable.
        unsafe {
            call_in!(self.context, event_elapsed, &mut milliseconds, start.raw(), self.raw())
        }?;
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }
}
