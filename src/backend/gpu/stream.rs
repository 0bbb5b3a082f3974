//! Streams, and the commands that they take.

use std::any::Any;
use std::ptr;
use std::sync::{Arc, Weak};

use super::api::{Handle, call, shared};
use super::event::GpuMarker;
use super::memory::GpuMemory;
use super::registry::Access;
use super::{Context, call_in, graph, kernel};
use crate::backend::{DriverStream, Launch, Marker, NativeGraph, Pattern, Side, Stream};
use crate::error::{Result, bail};

/// The driver's stream, which its events share.
pub struct RawStream {
    handle: usize,
    is_ours: bool,
    pub context: Arc<Context>,
}

impl RawStream {
    pub fn handle(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.handle)
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        if self.is_ours {
            // SAFETY: the stream is ours, and is not used again.
            let _ = unsafe { call_in!(self.context, stream_destroy, self.handle()) };
        }
    }
}

/// The runtime drops one only when its work is done.
pub struct GpuStream {
    pub raw: Arc<RawStream>,
    identity: Arc<()>,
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
        Ok(Self::new(RawStream {
            handle: raw.expose_provenance(),
            is_ours: true,
            context: context.clone(),
        }))
    }

    fn new(raw: RawStream) -> Self {
        Self { raw: Arc::new(raw), identity: Arc::default() }
    }

    /// # Safety
    /// `native` is a stream that outlives the result, or 0 for the default one.
    pub unsafe fn adopt(context: &Arc<Context>, native: u64) -> Result<Self> {
        if native == shared::STREAM_PER_THREAD {
            bail!(
                InvalidArgument,
                "the per-thread default stream is another stream on each of the threads that serve a queue; create a stream, and adopt that"
            );
        }
        let stream =
            RawStream { handle: native as usize, is_ours: false, context: context.clone() };
        // SAFETY: the caller promises a live stream.
        if !unsafe { context.enter()?.vendor.owns_stream(stream.handle()) }? {
            bail!(
                InvalidArgument,
                "the stream is not one of the primary context of {}",
                context.info.name.display()
            );
        }
        Ok(Self::new(stream))
    }

    /// Tells this stream from any other, and whether it is gone.
    pub fn identity(&self) -> Weak<()> {
        Arc::downgrade(&self.identity)
    }

    fn route<'a>(&self, destination: Side<'a>, source: Side<'a>, size: usize) -> Option<Route<'a>> {
        let is_here = |(context, _): &(&Context, u64)| context.is_same_device(&self.raw.context);
        let is_pinned = |host, access| self.raw.context.driver.pinned.covers(host, size, access);
        match (destination, GpuMemory::locate(destination), source, GpuMemory::locate(source)) {
            (_, Some(to), Side::Host(from), _) => {
                (is_here(&to) && is_pinned(from, Access::Read)).then_some(Route::Upload(to.1, from))
            }
            (Side::Host(to), _, _, Some(from)) => (is_here(&from) && is_pinned(to, Access::Write))
                .then_some(Route::Download(to, from.1)),
            (_, Some(to), _, Some(from)) if is_here(&to) && is_here(&from) => {
                (to.1.abs_diff(from.1) >= size as u64).then_some(Route::Within(to.1, from.1))
            }
            (_, Some(to), _, Some(from)) => ((is_here(&to) || is_here(&from))
                && self.raw.context.reaches(to.0)
                && self.raw.context.reaches(from.0))
            .then_some(Route::Between(to, from)),
            _ => None,
        }
    }

    /// The address of a fill, and the width at which the driver can do it.
    fn fill_width(&self, destination: Side<'_>, pattern: &Pattern) -> Option<(u64, usize)> {
        let (_, address) = GpuMemory::locate(destination)
            .filter(|(context, _)| context.is_same_device(&self.raw.context))?;
        let width = [1, 2, 4]
            .into_iter()
            .find(|&width| pattern.bytes[width..] == pattern.bytes[..16 - width])?;
        address.is_multiple_of(width as u64).then_some((address, width))
    }
}

impl Stream for GpuStream {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        let (bound, function) = (self.raw.context.bind()?, self.raw.context.driver.api.launch);
        for launch in launches.iter().filter(|launch| !launch.groups.contains(&0)) {
            // SAFETY: the caller promises a live kernel and checked arguments.
            unsafe {
                kernel::with_node(launch, words, |node| {
                    let ([x, y, z], [u, v, w]) = (node.groups, node.local);
                    call!(
                        bound.vendor,
                        function,
                        node.function,
                        x,
                        y,
                        z,
                        u,
                        v,
                        w,
                        node.shared_bytes,
                        self.raw.handle(),
                        node.params,
                        ptr::null_mut()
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
        self.raw.handle as u64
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
                    call_in!(self.raw.context, upload, to, from, size, self.raw.handle())
                }
                Some(Route::Download(to, from)) => {
                    call_in!(self.raw.context, download, to, from, size, self.raw.handle())
                }
                Some(Route::Within(to, from)) => {
                    call_in!(self.raw.context, copy, to, from, size, self.raw.handle())
                }
                Some(Route::Between(to, from)) => self.raw.context.enter()?.vendor.copy_between(
                    (to.1, to.0.current),
                    (from.1, from.0.current),
                    size,
                    self.raw.handle(),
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
                Some((address, 1)) => {
                    call_in!(self.raw.context, fill_8, address, a, size, self.raw.handle())
                }
                Some((address, 2)) => call_in!(
                    self.raw.context,
                    fill_16,
                    address,
                    u16::from_le_bytes([a, b]),
                    size / 2,
                    self.raw.handle()
                ),
                Some((address, _)) => call_in!(
                    self.raw.context,
                    fill_32,
                    address,
                    u32::from_le_bytes([a, b, c, d]),
                    size / 4,
                    self.raw.handle()
                ),
                None => bail!(Internal, "the GPU was given a fill that it cannot do"),
            }
        }
    }

    fn marker(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        Ok(Arc::new(GpuMarker::new(&self.raw, timed)?))
    }

    fn wait_for(&self, marker: &dyn Marker) -> Result<bool> {
        let marker = (marker as &dyn Any).downcast_ref::<GpuMarker>();
        marker.map_or(Ok(false), |marker| marker.hold_back(&self.raw))
    }

    fn has_clock(&self) -> bool {
        true
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call_in!(self.raw.context, stream_sync, self.raw.handle()) }
    }
}
