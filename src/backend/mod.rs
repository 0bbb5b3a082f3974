//! What a kind of device must supply, and the list of kinds.
//!
//! A backend is thin. It trusts that the runtime has checked sizes, ranges, grids and arguments,
//! and that everything a command uses stays alive until the command is done. It knows nothing of
//! handles, signals, graphs or caching: the runtime builds those from the pieces here.

mod cpu;
mod disk;
mod llvm;

use std::any::Any;
use std::ffi::OsStr;
use std::ptr::NonNull;

use crate::compile::{Binary, CompileOptions, Language, Param};
use crate::error::Result;

/// Every kind of device, best first.
pub static BACKENDS: &[&Backend] = &[&cpu::BACKEND, &llvm::BACKEND, &disk::BACKEND];

/// One kind of device.
pub struct Backend {
    /// The name of the kind, then its other spellings.
    pub names: &'static [&'static str],
    /// The names of the devices that exist here.
    pub list: fn() -> Vec<String>,
    /// Opens a device, given what follows the colon in its name.
    pub open: fn(Option<&OsStr>) -> Result<Box<dyn Device>>,
}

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
    /// The alignment of every new buffer, in bytes.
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

    /// Whether one buffer is as good as another of its size, so that freed ones can be reused.
    fn pools(&self) -> bool;

    /// How many bytes the pool keeps unless told otherwise.
    fn pool_limit(&self) -> u64 {
        (self.info().memory_size / 4).min(1 << 30)
    }

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>>;

    /// Lets kernels use `size` bytes of the host's memory, which the backend never frees.
    fn wrap(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>>;

    fn compile(&self, source: &[u8], options: &CompileOptions) -> Result<Binary>;

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>>;

    /// A new in-order stream of commands. `tag` marks the loops it spreads over the workers.
    fn stream(&self, tag: u64) -> Result<Box<dyn Stream>>;
}

/// One allocation. It need not have an address: a file has none.
pub trait Memory: Any + Send + Sync {
    /// Where the host sees it, if it does.
    fn host(&self) -> Option<NonNull<u8>>;

    /// Where the device's kernels see it, if they take addresses.
    fn address(&self) -> Option<u64>;

    /// The driver's or system's own handle for it, else 0.
    fn native(&self) -> u64 {
        0
    }

    /// Fails, saying why, if the memory cannot be changed.
    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Copies bytes out, and is done when it returns. Several threads may call it at once.
    ///
    /// # Safety
    /// The range is inside the memory, and `destination` is writable for `size` bytes.
    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()>;

    /// Copies bytes in, and is done when it returns. Several threads may call it at once.
    ///
    /// # Safety
    /// The range is inside the memory, and `source` is readable for `size` bytes.
    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()>;
}

/// A binary that has been loaded onto a device.
pub trait Module: Send + Sync {
    /// Prepares the entry point `name`, which takes `params`.
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel>;
}

/// An entry point, and how it wants its arguments. It is valid while its module lives.
pub struct Kernel {
    pub name: String,
    /// The backend's own handle: an address, or the driver's object.
    pub native: usize,
    /// For each parameter, which word of the argument block holds it.
    pub slots: Vec<u16>,
    /// The number of words in the argument block.
    pub words: u16,
    /// The most work-items in a group.
    pub max_local_size: u32,
    /// If it is host code: runs a range of a launch's groups on the calling thread.
    pub run_here: Option<RunGroups>,
}

/// The launch must be valid as for [`Stream::launch`], and the range within its grid.
pub type RunGroups = unsafe fn(&Launch, &[u64], std::ops::Range<u64>);

/// One checked launch. Its arguments are 64-bit words in a shared array.
#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: NonNull<Kernel>,
    /// The counts are zero only when a graph's parameters make the launch a no-op.
    pub groups: [u32; 3],
    /// Where the argument block starts.
    pub first_word: u32,
    /// How many [`GroupId`] words follow the block.
    pub group_ids: u16,
}

// SAFETY: the kernel is immutable, and the runtime keeps it alive for as long as the launch.
unsafe impl Send for Launch {}
// SAFETY: as above.
unsafe impl Sync for Launch {}

/// Says that a word of the argument block takes the group's index along an axis.
#[derive(Clone, Copy)]
pub struct GroupId(pub u64);

impl GroupId {
    pub fn new(slot: u16, axis: u32) -> Self {
        Self(u64::from(slot) << 2 | u64::from(axis))
    }

    pub fn slot(self) -> usize {
        (self.0 >> 2) as usize
    }

    pub fn axis(self) -> usize {
        (self.0 & 3) as usize
    }
}

/// Runs commands in order, for one queue. One thread at a time uses it.
pub trait Stream: Send {
    /// Runs a sequence of launches. Taking many at once keeps dispatch out of a graph's loop.
    ///
    /// # Safety
    /// The kernels are this device's and alive, and `words` holds checked arguments for them.
    unsafe fn launch(&mut self, launches: &[Launch], words: &[u64]) -> Result<()>;
}

/// Checks the `:N` of a kind that has only one device.
fn only_device(kind: &str, suffix: Option<&OsStr>) -> Result<()> {
    match suffix
        .map(|suffix| suffix.to_str().and_then(|index| index.parse::<u64>().ok()).ok_or(suffix))
    {
        None | Some(Ok(0)) => Ok(()),
        Some(Ok(index)) => crate::error::bail!(
            Unavailable,
            "there is no {kind}:{index}; the only such device is {kind}"
        ),
        Some(Err(suffix)) => {
            crate::error::bail!(InvalidArgument, "{suffix:?} is not a device number")
        }
    }
}
