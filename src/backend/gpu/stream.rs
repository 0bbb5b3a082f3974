//! Submits a queue's launches, copies, fills and waits to a driver's stream.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use super::api::StreamHandle;
use super::call::call;
use super::context::{Context, call_in};
use super::event::GpuMarker;
use super::memory::GpuMemory;
use super::raw_stream::RawStream;
use super::vendor::{Access, DriverLaunch, PeerAddress};
use super::{graph, kernel};
use crate::backend::{DriverStream, Launch, Marker, NativeGraph, Pattern, Side, Stream};
use crate::error::{Result, bail};

/// The stream behind one queue. The runtime drops it only when its work is done.
pub struct GpuStream {
    raw: Arc<RawStream>,
    /// Graphs hold weak references to this, to tell streams apart and to see when one is dropped.
    /// A weak reference to `raw` would not show that, because events keep `raw` alive.
    identity: Arc<()>,
}

/// A copy that the driver can do asynchronously. Each variant has the destination, then the source.
enum Route {
    Upload(u64, *const u8),
    Download(*mut u8, u64),
    SameDevice(u64, u64),
    Peer(PeerAddress, PeerAddress),
}

impl GpuStream {
    pub fn create(context: &Arc<Context>) -> Result<Self> {
        Ok(Self { raw: RawStream::create(context)?, identity: Arc::default() })
    }

    /// # Safety
    /// As for [`RawStream::adopt`].
    pub unsafe fn adopt(context: &Arc<Context>, native: u64) -> Result<Self> {
        // SAFETY: the caller gives the same guarantee.
        let raw = unsafe { RawStream::adopt(context, StreamHandle(native as usize)) }?;
        Ok(Self { raw, identity: Arc::default() })
    }

    fn route(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> Option<Route> {
        let own = &*self.raw.context;
        let is_own = |(context, _): (&Context, u64)| context.is_same_device(own);
        let is_pinned = |host, access| own.driver.pins.covers(host, size, access);
        let peer = |(context, address): (&Context, u64)| {
            own.try_enable_access(context)
                .then_some(PeerAddress { address, context: context.handle })
        };
        match (destination, GpuMemory::locate(destination), source, GpuMemory::locate(source)) {
            (_, Some(to), Side::Host(from), _) => {
                (is_own(to) && is_pinned(from, Access::Read)).then_some(Route::Upload(to.1, from))
            }
            (Side::Host(to), _, _, Some(from)) => (is_own(from) && is_pinned(to, Access::Write))
                .then_some(Route::Download(to, from.1)),
            // A driver's copy is undefined if the ranges overlap.
            (_, Some(to), _, Some(from)) if is_own(to) && is_own(from) => {
                (to.1.abs_diff(from.1) >= size as u64).then_some(Route::SameDevice(to.1, from.1))
            }
            (_, Some(to), _, Some(from)) if is_own(to) || is_own(from) => {
                Some(Route::Peer(peer(to)?, peer(from)?))
            }
            _ => None,
        }
    }

    /// Returns the address of a fill, and the width in bytes of the driver's fill that can do it.
    fn fill_width(&self, destination: Side<'_>, pattern: &Pattern) -> Option<(u64, usize)> {
        let (_, address) = GpuMemory::locate(destination)
            .filter(|(context, _)| context.is_same_device(&self.raw.context))?;
        let repeats_every = |&width: &usize| pattern.bytes[width..] == pattern.bytes[..16 - width];
        let width = [1, 2, 4].into_iter().find(repeats_every)?;
        address.is_multiple_of(width as u64).then_some((address, width))
    }
}

impl Stream for GpuStream {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        let (current, stream) = (self.raw.context.make_current()?, self.raw.handle);
        let (launch_kernel, extra) = (self.raw.context.driver.api.launch, ptr::null_mut());
        for launch in launches.iter().filter(|launch| !launch.groups.contains(&0)) {
            // SAFETY: the caller guarantees a live kernel and checked arguments.
            unsafe {
                kernel::for_each_driver_launch(launch, words, Some(&self.raw), |launch| {
                    let &DriverLaunch { function, shared_bytes: shared, params, .. } = launch;
                    let ([x, y, z], [u, v, w]) = (launch.groups, launch.local);
                    call!(
                        current.vendor,
                        launch_kernel(function, x, y, z, u, v, w, shared, stream, params, extra)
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
        self.raw.handle.0 as u64
    }

    unsafe fn replay(
        &self,
        graph: &NativeGraph,
        launches: &[Launch],
        words: &[u64],
    ) -> Result<bool> {
        // SAFETY: the caller gives the same guarantees.
        unsafe { graph::replay(&self.raw, &self.identity, graph, launches, words) }
    }

    fn can_copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> bool {
        self.route(destination, source, size).is_some()
    }

    unsafe fn copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> Result<()> {
        let (context, stream) = (&self.raw.context, self.raw.handle);
        let Some(route) = self.route(destination, source, size) else {
            bail!(Internal, "the GPU was given a copy that it cannot do");
        };
        // SAFETY: the caller keeps both sides valid until the copy is done.
        unsafe {
            match route {
                Route::Upload(to, from) => call_in!(context, upload(to, from.cast(), size, stream)),
                Route::Download(to, from) => {
                    call_in!(context, download(to.cast(), from, size, stream))
                }
                Route::SameDevice(to, from) => call_in!(context, copy(to, from, size, stream)),
                Route::Peer(to, from) => context.enter()?.vendor.copy_peer(to, from, size, stream),
            }
        }
    }

    fn can_fill(&self, destination: Side<'_>, pattern: &Pattern) -> bool {
        self.fill_width(destination, pattern).is_some()
    }

    unsafe fn fill(&self, destination: Side<'_>, size: usize, pattern: &Pattern) -> Result<()> {
        let (context, stream) = (&self.raw.context, self.raw.handle);
        let Some((address, width)) = self.fill_width(destination, pattern) else {
            bail!(Internal, "the GPU was given a fill that it cannot do");
        };
        let [a, b, c, d, ..] = pattern.bytes;
        let (value, count) = (u32::from_le_bytes([a, b, c, d]), size / width);
        // SAFETY: the caller guarantees the range, which holds a whole number of patterns.
        unsafe {
            match width {
                1 => call_in!(context, fill_8(address, value as u8, count, stream)),
                2 => call_in!(context, fill_16(address, value as u16, count, stream)),
                _ => call_in!(context, fill_32(address, value, count, stream)),
            }
        }
    }

    fn marker(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        Ok(Arc::new(GpuMarker::new(&self.raw, timed)?))
    }

    fn wait_for(&self, marker: &dyn Marker) -> Result<bool> {
        let marker = (marker as &dyn Any).downcast_ref::<GpuMarker>();
        marker.map_or(Ok(false), |marker| marker.make_stream_wait(&self.raw))
    }

    fn takes_addresses(&self) -> bool {
        true
    }

    fn has_clock(&self) -> bool {
        true
    }

    fn finish(&self) -> Result<()> {
        self.raw.finish()
    }
}
