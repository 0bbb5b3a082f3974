//! The interface to one Hexagon processor, which `fastrpc` implements for hardware and `sim` for qemu.

use std::sync::Arc;
use std::time::Duration;

use super::call::Call;
use crate::backend::{DeviceInfo, Memory, Meter};
use crate::error::Result;

/// The width of an HVX vector, whose loads ignore the low bits of an address.
pub const ALIGNMENT: usize = 128;
/// A launch that has begun by this long after the device is closed ...
pub const CLOSE_GRACE_PERIOD: Duration = Duration::from_secs(1);
/// ... and is still running this long after, is taken never to end.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// Why the entry stopped a launch, before that wrote outside the stack.
pub const OUT_OF_STACK: &str = "stack overflow: its variables or its recursion need more stack than the \
                            DSP has; keep large arrays in a buffer";

/// The way to one processor.
pub trait Transport: Send + Sync {
    /// Fills in the name, the description, the sizes and whether it is simulated.
    fn describe(&self, info: &mut DeviceInfo);

    /// The most buffer parameters that a kernel may have, and what sets that limit.
    fn buffer_limit(&self) -> Option<(usize, &'static str)> {
        None
    }

    /// Zeroed memory that the host can address too, aligned to [`ALIGNMENT`].
    fn allocate(self: Arc<Self>, size: usize) -> Result<Box<dyn Memory>>;

    fn load(self: Arc<Self>, shared_object: &[u8]) -> Result<Arc<dyn Library>>;

    /// What its kernels have used so far.
    fn meter(&self) -> Meter;

    /// Hears that the device has been closed. Its objects may live on.
    fn close(&self) {}
}

/// A shared object on the processor.
pub trait Library: Send + Sync {
    /// Runs all the groups of a launch, and waits for them. It never runs them twice.
    fn invoke(&self, call: &Call<'_>) -> Result<()>;
}
