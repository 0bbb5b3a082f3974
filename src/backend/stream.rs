//! Streams: what runs the commands of one queue.
//!
//! There are two sorts. The CPU's stream does its work before the call returns. A driver's stream
//! only starts the work, and so also implements [`DriverStream`], through which the runtime learns
//! when the work is done. The runtime never calls either under a spin lock, so any call may block.

use std::any::Any;
use std::sync::{Arc, Mutex};

use super::{Launch, Pattern, Side};
use crate::error::Result;

/// Runs commands in order. The runtime gives it one command at a time, but may wait for it on one
/// thread while another gives it more.
pub trait Stream: Send + Sync {
    /// Runs or starts a sequence of launches. Taking many at once saves an indirect call for each
    /// launch of a graph.
    ///
    /// # Safety
    /// The kernels are this device's, and `words` holds checked arguments for them. All that they
    /// refer to stays alive until they are done.
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()>;

    /// Returns `Some` if the stream's work goes on after a call has returned.
    fn driver(&self) -> Option<&dyn DriverStream> {
        None
    }

    /// The device's own counters for the kernels that it has run so far.
    fn meter(&self) -> Meter {
        Meter::default()
    }
}

/// Counters that a device without timed markers may keep, for timestamps.
#[derive(Clone, Copy, Default)]
pub struct Meter {
    pub nanoseconds: Option<u64>,
    pub instructions: Option<u64>,
}

/// A backend's own data for a recorded run of launches, kept from one replay to the next.
pub type NativeGraph = Mutex<Option<Box<dyn Any + Send>>>;

/// The extra operations of a stream whose work runs asynchronously, in a driver.
pub trait DriverStream {
    /// The driver's own handle for the stream.
    fn native(&self) -> u64;

    /// Whether kernels take each buffer as its address, so that checking a launch never calls the
    /// driver. The runtime then checks launches under its spin lock, which is faster.
    fn takes_addresses(&self) -> bool {
        false
    }

    /// Starts a recorded run of launches as one graph of the driver's, or returns false to have
    /// them launched one by one.
    ///
    /// # Safety
    /// As for [`Stream::launch`]. Each call with one `graph` has the same kernels in the same
    /// order.
    unsafe fn replay(
        &self,
        _graph: &NativeGraph,
        _launches: &[Launch],
        _words: &[u64],
    ) -> Result<bool> {
        Ok(false)
    }

    /// Whether [`copy`](Self::copy) accepts these arguments. If not, the runtime waits for the
    /// stream and copies on the host.
    fn can_copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> bool;

    /// Starts a copy.
    ///
    /// # Safety
    /// Both sides are valid for `size` bytes, which is not zero, until the copy is done.
    unsafe fn copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> Result<()>;

    /// Whether [`fill`](Self::fill) accepts these arguments.
    fn can_fill(&self, destination: Side<'_>, pattern: &Pattern) -> bool;

    /// Starts a fill.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn fill(&self, destination: Side<'_>, size: usize, pattern: &Pattern) -> Result<()>;

    /// Marks the end of the work started so far, and flushes that work to the device.
    fn marker(&self, timed: bool) -> Result<Arc<dyn Marker>>;

    /// Makes later work wait, on the device, for a marker of any stream of any device. Returns
    /// false if the driver cannot wait for that marker, and the host must.
    fn wait_for(&self, _marker: &dyn Marker) -> Result<bool> {
        Ok(false)
    }

    /// Whether the stream's markers can record the device's time.
    fn has_clock(&self) -> bool;

    /// Waits for the work started so far, and perhaps for what is started meanwhile.
    fn finish(&self) -> Result<()>;
}

/// A point in a stream's work: a driver's event. Dropping it is a driver call.
pub trait Marker: Any + Send + Sync {
    fn is_reached(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// The device time from `start`, a marker of the same device. Both have been reached.
    fn nanoseconds_since(&self, start: &dyn Marker) -> Result<i64>;
}
