//! The traits that a kind of device implements, and one folder for each kind.
//!
//! A backend is thin. The runtime has already checked sizes, ranges, grids and arguments, and keeps
//! everything that a command uses alive until the command is done. The runtime also builds handles,
//! signals, graphs and the pool on top of these traits, so a backend knows nothing of them.

mod compilers;
pub mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod device;
#[cfg(feature = "disk")]
mod disk;
#[cfg(feature = "dsp")]
pub mod dsp;
mod exit;
mod file;
#[cfg(any(feature = "cuda", feature = "hip"))]
pub mod gpu;
#[cfg(feature = "hip")]
pub mod hip;
mod image;
mod kernel;
#[cfg(feature = "llvm")]
pub mod llvm;
mod memory;
#[cfg(test)]
#[path = "../../tests/noop/mod.rs"]
mod noop;
#[cfg(feature = "opencl")]
mod opencl;
mod printing;
pub mod registry;
mod stream;
mod work_groups;

use std::ffi::OsStr;

pub use compilers::{compile, compile_for};
pub use device::{AllocOptions, Device, DeviceInfo};
pub use file::{MapOptions, OpenFile};
pub use image::{DEPTH_ORDER, ImageShape, ImageType, MAX_SOFTWARE_IMAGE_SIDE};
pub use kernel::{GroupId, Kernel, Launch, Limits, Module, RunGroups};
pub use memory::{Memory, Pattern, Side};
pub use stream::{DriverStream, Marker, Meter, NativeGraph, Stream};

use crate::compile::Compiler;
use crate::error::{Error, Result, bail, error};

/// One kind of device.
pub struct Backend {
    /// The name of the kind, then its aliases.
    pub names: &'static [&'static str],
    /// Its compiler, which works with no open device.
    pub compiler: Option<&'static dyn Compiler>,
    /// What the runtime may assume of every device of this kind.
    pub capabilities: Capabilities,
    /// The names of the devices that exist here.
    pub list: fn() -> Vec<String>,
    /// Opens a device, given what follows the colon in its name.
    pub open: fn(Option<&OsStr>) -> Result<Box<dyn Device>>,
    /// Opens a device on a driver context that the application created, if the kind supports that.
    pub adopt: Option<Adopt>,
}

/// What the runtime needs to know about a kind of device. The runtime consults these, and never
/// tests the kind's name.
pub struct Capabilities {
    /// Whether allocations are fresh, interchangeable memory, so that freed buffers can be pooled.
    /// False when every buffer is a range of one file.
    pub has_own_memory: bool,
    /// The pool keeps a quarter of the device's memory by default, up to this many bytes.
    pub max_pool_bytes: u64,
    /// Whether kernels run in this process, and so can use any host memory in place.
    pub runs_host_code: bool,
    /// The `DLDeviceType` of its device memory, if DLPack can describe that memory.
    pub dlpack_device_type: Option<i32>,
}

impl Capabilities {
    /// A device with memory of its own and no optional feature.
    pub const BASIC: Self = Self {
        has_own_memory: true,
        max_pool_bytes: 1 << 30,
        runs_host_code: false,
        dlpack_device_type: None,
    };
}

/// The type of [`Backend::adopt`]. The handles must be live objects of the kind's driver.
pub type Adopt = unsafe fn(context: u64, device: u64) -> Result<Box<dyn Device>>;

/// The error for adopting more of a driver buffer than it has.
fn adopted_too_small(size: usize, capacity: u64) -> Error {
    error!(InvalidArgument, "{size} bytes were asked for, but the driver's buffer has {capacity}")
}

/// The name of device `number` of `kind`: `CUDA`, `CUDA:1` and so on.
fn numbered_name(kind: &str, number: usize) -> String {
    if number == 0 { kind.into() } else { format!("{kind}:{number}") }
}

/// The `N` of a name that ends in `:N`, or 0.
fn device_number(suffix: Option<&OsStr>) -> Result<usize> {
    let parse = |suffix: &OsStr| suffix.to_str()?.parse().ok();
    suffix.map_or(Ok(0), |suffix| {
        parse(suffix).ok_or_else(|| error!(InvalidArgument, "{suffix:?} is not a device number"))
    })
}

/// Checks the `:N` of a kind that has only one device.
fn only_device(kind: &str, suffix: Option<&OsStr>) -> Result<()> {
    match device_number(suffix)? {
        0 => Ok(()),
        number => bail!(Unavailable, "there is no {kind}:{number}; the only such device is {kind}"),
    }
}
