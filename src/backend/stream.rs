//! Streams: what runs the commands of one queue.
//!
//! A stream is of one of two sorts. The CPU's does its work in the call. A driver's only starts
//! it, and so also says when it is done; the runtime then calls it on the submitter's own thread
//! whenever nothing has to happen on the host first.

use std::any::Any;
use std::sync::{Arc, Mutex};

use super::{Launch, Pattern, Side};
use crate::error::Result;

/// Runs commands in order. The runtime gives it one command at a time, but may wait for it on one
/// thread while another gives it more.
pub trait Stream: Send + Sync {
    /// Runs or starts a sequence of launches. Taking many at once keeps dispatch out of a graph's
    /// loop.
    ///
    /// # Safety
    /// The kernels are this device's, and `words` holds checked arguments for them. All that they
    /// refer to stays alive until they are done.
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()>;

    /// The rest of the stream, if its work goes on after a call has returned.
    fn driver(&self) -> Option<&dyn DriverStream> {
        None
    }

    /// What the device's kernels have used so far, by its own count.
    fn meter(&self) -> Meter {
        Meter::default()
    }
}

/// Running totals that a device with no driver's clock may keep.
#[derive(Clone, Copy, Default)]
pub struct Meter {
    pub nanoseconds: Option<u64>,
    pub instructions: Option<u64>,
}

/// What a backend keeps of a recorded run of launches, from one replay to the next.
pub type NativeGraph = Mutex<Option<Box<dyn Any + Send>>>;

/// What only a stream that belongs to a driver can do.
pub trait DriverStream {
    /// The driver's own handle for it.
    fn native(&self) -> u64;

    /// Whether kernels take each buffer as its address, so that checking a launch never calls the
    /// driver. The runtime then checks launches under its spin lock, which is faster.
    fn takes_addresses(&self) -> bool {
        false
    }

    /// Starts a recorded run of launches as one graph of the driver's, or returns false to have them
    /// launched one by one.
    ///
    /// # Safety
    /// As for [`Stream::launch`]. Each call with one `graph` has the same kernels in the same order.
    unsafe fn replay(
        &self,
        _graph: &NativeGraph,
        _launches: &[Launch],
        _words: &[u64],
    ) -> Result<bool> {
        Ok(false)
    }

    /// Whether [`copy`](Self::copy) takes these. If not, the runtime waits and copies on the host.
    fn can_copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> bool;

    /// # Safety
    /// Both sides are valid for `size` bytes, which is not zero, until the copy is done.
    unsafe fn copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> Result<()>;

    /// Whether [`fill`](Self::fill) takes these.
    fn can_fill(&self, destination: Side<'_>, pattern: &Pattern) -> bool;

    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn fill(&self, destination: Side<'_>, size: usize, pattern: &Pattern) -> Result<()>;

    /// Marks the end of the work started so far, and makes sure that the device gets on with it.
    fn marker(&self, timed: bool) -> Result<Arc<dyn Marker>>;

    /// Has the device hold back later work until `marker`, which is of any stream of any device.
    /// Returns false if only the host can do that.
    fn wait_for(&self, _marker: &dyn Marker) -> Result<bool> {
        Ok(false)
    }

    /// Whether its markers can be timed.
    fn has_clock(&self) -> bool;

    /// Waits for the work started so far, and perhaps for what is started meanwhile.
    fn finish(&self) -> Result<()>;
}

/// A point in a stream's work.
pub trait Marker: Any + Send + Sync {
    fn is_reached(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// The device time from `start`, a marker of the same device. Both have been reached.
    fn nanoseconds_since(&self, start: &dyn Marker) -> Result<i64>;
}
