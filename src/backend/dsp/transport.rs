//! The interface to one Hexagon processor. `fastrpc` implements it for hardware, and `sim` for
//! qemu.

use std::sync::Arc;
use std::time::Duration;

use super::call::Call;
use crate::backend::{DeviceInfo, Memory, Meter};
use crate::error::Result;

/// The width of an HVX vector, whose loads ignore the low bits of an address.
pub const ALIGNMENT: usize = 128;
/// [`CLOSE_TIMEOUT`] applies only to launches that were running when their device was closed, or
/// that started within this period afterwards.
pub const CLOSE_GRACE_PERIOD: Duration = Duration::from_secs(1);
/// A launch that is still running this long after its device was closed is assumed never to end,
/// and is stopped.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// The message for a launch that the dispatcher stopped before it could write outside its stack.
pub const OUT_OF_STACK: &str = "stack overflow: its variables or its recursion need more stack than the \
                            DSP has; keep large arrays in a buffer";

/// A connection to one processor.
pub trait Transport: Send + Sync {
    /// Fills in the device's name, description, memory sizes and `simulated` flag.
    fn describe(&self, info: &mut DeviceInfo);

    /// The limit on the number of buffer parameters of a kernel, if any.
    fn max_buffers(&self) -> Option<usize> {
        None
    }

    /// Allocates zeroed memory that the host can address too, aligned to [`ALIGNMENT`].
    fn allocate(self: Arc<Self>, size: usize) -> Result<Box<dyn Memory>>;

    fn load(self: Arc<Self>, shared_object: &[u8]) -> Result<Arc<dyn Library>>;

    /// The time or instructions that kernels have used so far.
    fn meter(&self) -> Meter;

    /// Called when the device is closed. Its buffers and kernels may still be alive.
    fn close(&self) {}
}

/// A shared object that is loaded on the processor.
pub trait Library: Send + Sync {
    /// Runs all the groups of a launch, and waits for them. A failed launch is never retried.
    fn invoke(&self, call: &Call<'_>) -> Result<()>;
}
