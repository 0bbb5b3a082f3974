//! What a kind of device must supply, and the list of kinds.
//!
//! A backend is thin. It trusts that the runtime has checked sizes, ranges, grids and arguments,
//! and that everything a command uses stays alive until the command is done. It knows nothing of
//! handles, signals, graphs or caching: the runtime builds those from the pieces here.

mod compilers;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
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
mod kernel;
#[cfg(feature = "llvm")]
pub mod llvm;
mod memory;
#[cfg(feature = "opencl")]
mod opencl;
pub mod registry;
mod stream;
mod work_groups;

use std::ffi::OsStr;
use std::ptr::NonNull;

pub use compilers::compile;
pub use file::{MapOptions, OpenFile};
pub use kernel::{GroupId, Kernel, Launch, Limits, Module, RunGroups};
pub use memory::{ImageShape, Memory, Pattern, Side};
pub use stream::{DriverStream, Marker, Meter, NativeGraph, Stream};

use crate::compile::{Binary, CompileOptions, Compiler, Language};
use crate::error::{Error, Result, bail, error};

/// One kind of device.
pub struct Backend {
    /// The name of the kind, then its other spellings.
    pub names: &'static [&'static str],
    /// Its compiler, which works with no open device.
    pub compiler: Option<&'static dyn Compiler>,
    /// What the runtime may assume of every device of this kind.
    pub capabilities: Capabilities,
    /// The names of the devices that exist here.
    pub list: fn() -> Vec<String>,
    /// Opens a device, given what follows the colon in its name.
    pub open: fn(Option<&OsStr>) -> Result<Box<dyn Device>>,
    /// Opens a device on the host's own context and device handles, if the kind has such things.
    pub adopt: Option<Adopt>,
}

/// What the runtime needs to know about a kind of device. It asks this, and never the kind's name.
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

/// The handles must be live objects of the kind's driver.
pub type Adopt = unsafe fn(context: u64, device: u64) -> Result<Box<dyn Device>>;

/// What a device is and can do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that opens this device, such as `CPU` or `DISK:weights.bin`.
    pub name: std::ffi::OsString,
    /// The kind alone, such as `CPU`.
    pub kind: &'static str,
    /// What the maker calls it.
    pub description: String,
    /// The target that its kernels are compiled for; empty if it runs none.
    pub architecture: String,
    /// The languages it compiles, its own first.
    pub languages: Vec<Language>,
    /// Its memory in bytes. For a file, the file's size.
    pub memory_size: u64,
    /// The largest buffer, in bytes.
    pub max_buffer_size: u64,
    /// The alignment of every new buffer, in bytes. Where buffers are not addresses, a kernel takes
    /// a view only at a multiple of it.
    pub alignment: u64,
    /// How many groups can run at once.
    pub compute_units: u32,
    /// The most arguments that a kernel can take.
    pub max_arguments: u32,
    /// The most groups along each axis.
    pub max_groups: [u32; 3],
    /// The most work-items in a group.
    pub max_local_size: u32,
    /// The most shared memory for a group, in bytes.
    pub max_shared_bytes: u32,
    /// Whether the host can address every buffer.
    pub host_visible: bool,
    /// Whether it is a GPU.
    pub gpu: bool,
    /// Whether it is a simulator rather than hardware.
    pub simulated: bool,
    /// The largest width and height of an image; zeros if the device has no images.
    pub max_image_size: [u32; 2],
    /// The multiple of pixels that a row of an image over a buffer must be; 0 if there are none.
    pub image_pitch_alignment: u32,
    /// The driver's own handle for the device, else 0.
    pub native_device: u64,
    /// The driver's own handle for its context, else 0.
    pub native_context: u64,
}

/// What kind of memory to allocate. Start from the default and set what differs.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct AllocOptions {
    /// Fill it with zeros.
    pub zero: bool,
    /// Make it pinned and visible to the host.
    pub host: bool,
    /// Take it from the system and give it back there, past the pool.
    pub unpooled: bool,
    /// For `DISK`: make it writable, and create or grow the file as needed.
    pub write_file: bool,
}

pub trait Device: Send + Sync {
    /// Facts that cannot change while the device is open.
    fn info(&self) -> &DeviceInfo;

    /// Fills in the facts that can change, or that are slow to find.
    fn update(&self, info: &mut DeviceInfo) -> Result<()>;

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>>;

    /// Makes all that has been written to its memory durable, if that can be.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Hears that its owner has closed it. Its objects may live on, and so may its work.
    fn close(&self) {}

    /// Removes the name by which other processes find its memory.
    fn unlink(&self) -> Result<()> {
        Err(lacks(self.info(), "shared memory to unlink"))
    }

    /// Lets kernels use `size` bytes of the host's memory, which the backend never frees.
    fn wrap(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>>;

    /// As [`wrap`](Self::wrap), for memory that nothing will write, and that may not be writable.
    fn wrap_read_only(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>> {
        self.wrap(start, size)
    }

    fn compile(&self, source: &[u8], options: &CompileOptions) -> Result<Binary>;

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>>;

    /// A new in-order stream of commands. `tag` marks the loops it spreads over the workers.
    fn stream(&self, tag: u64) -> Result<Box<dyn Stream>>;

    /// A stream that is the host's own.
    ///
    /// # Safety
    /// `native` is a live queue of the driver.
    unsafe fn adopt_stream(&self, _native: u64) -> Result<Box<dyn Stream>> {
        Err(lacks(self.info(), "driver queues to adopt"))
    }

    /// The first `size` bytes of a buffer that the host got from the driver. Only the driver knows
    /// how large that is and whose, so the backend checks both.
    ///
    /// # Safety
    /// `native` is a live buffer of the driver.
    unsafe fn adopt_memory(
        &self,
        _native: u64,
        _size: usize,
        _read_only: bool,
    ) -> Result<Box<dyn Memory>> {
        Err(lacks(self.info(), "driver buffers to adopt; wrap host memory instead"))
    }

    /// Waits for the work that anyone in the process has given to the device's driver so far.
    fn finish_all_streams(&self) -> Result<()> {
        Ok(())
    }

    /// An image with memory of its own, or over some of this device's from an offset.
    fn image(
        &self,
        _shape: ImageShape,
        _over: Option<(&dyn Memory, usize)>,
    ) -> Result<Box<dyn Memory>> {
        Err(lacks(self.info(), "images"))
    }
}

fn lacks(device: &DeviceInfo, what: &str) -> Error {
    error!(Unsupported, "{} has no {what}", device.name.display())
}

fn adopted_too_small(size: usize, capacity: u64) -> Error {
    error!(InvalidArgument, "{size} bytes were asked for, but the driver's buffer has {capacity}")
}

/// The name of a kind's device, counting from 0.
fn numbered(kind: &str, number: usize) -> String {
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
