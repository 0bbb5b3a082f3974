//! An open device, as a backend presents it to the runtime.

use std::ptr::NonNull;
use std::sync::Arc;

use super::{ImageShape, Memory, Module, Stream};
use crate::compile::{Binary, CompileOptions, Language, Target};
use crate::error::{Error, Result, error};
use crate::threads::workers::LoopOwner;

/// A device's properties and limits.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that opens this device, such as `CPU` or `DISK:weights.bin`.
    pub name: std::ffi::OsString,
    /// The kind alone, such as `CPU`.
    pub kind: &'static str,
    /// The product name that the vendor or the driver reports.
    pub description: String,
    /// The target that its kernels are compiled for; empty if it runs none.
    pub architecture: String,
    /// The languages that it compiles, the default first.
    pub languages: Vec<Language>,
    /// Its memory in bytes. For a file, the file's size.
    pub memory_size: u64,
    /// The largest buffer, in bytes.
    pub max_buffer_size: u64,
    /// The alignment of every new buffer, in bytes. On a device whose buffers are handles and not
    /// addresses (OpenCL), a view that is passed to a kernel must start at a multiple of this.
    pub alignment: u64,
    /// How many groups can run at once.
    pub compute_units: u32,
    /// The maximum number of kernel arguments.
    pub max_arguments: u32,
    /// The maximum number of groups along each axis.
    pub max_groups: [u32; 3],
    /// The maximum number of work-items in a group.
    pub max_local_size: u32,
    /// The maximum shared memory of a group, in bytes.
    pub max_shared_bytes: u32,
    /// Whether the host can address every buffer.
    pub host_visible: bool,
    /// Whether it is a GPU.
    pub gpu: bool,
    /// Whether it is a simulator rather than hardware.
    pub simulated: bool,
    /// The largest width and height of an image; zeros if the device has no images.
    pub max_image_size: [u32; 2],
    /// The row pitch of a 2-D image that is backed by a buffer must be a multiple of this many pixels;
    /// 0 if the device has no such images.
    pub image_pitch_alignment: u32,
    /// The driver's own handle for the device, or 0 if there is none.
    pub native_device: u64,
    /// The driver's own handle for the device's context, or 0 if there is none.
    pub native_context: u64,
}

/// What kind of memory to allocate. Start from `Default::default()` and set the fields that you need.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct AllocOptions {
    /// Fill the buffer with zeros.
    pub zero: bool,
    /// Use pinned memory that the host can address.
    pub host: bool,
    /// Bypass the pool: allocate from the driver, and free at once.
    pub unpooled: bool,
    /// For `DISK`: make the buffer writable, and create or grow the file as needed.
    pub write_file: bool,
}

/// One open device. The methods with a body are optional.
pub trait Device: Send + Sync {
    /// The properties that cannot change while the device is open.
    fn info(&self) -> &DeviceInfo;

    /// Fills in the properties that can change, or that are slow to query.
    fn update(&self, _info: &mut DeviceInfo) -> Result<()> {
        Ok(())
    }

    /// Allocates `size` bytes. The runtime's pool calls this only when it has no buffer to reuse.
    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>>;

    /// Loads the code of `binary`, or fails if it is for another target.
    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>>;

    /// Creates an in-order stream of commands. A stream that runs parallel loops on the worker pool
    /// runs them on behalf of `owner`, the stream's queue.
    fn stream(&self, owner: &Arc<LoopOwner>) -> Result<Box<dyn Stream>>;

    /// The target that this device's kernels are compiled for.
    fn target(&self) -> Result<Target> {
        self.info().architecture.parse()
    }

    /// The newest major version of the vendor's compiler whose output the driver can load, if there
    /// is such a limit.
    fn newest_compiler(&self) -> Option<u32> {
        None
    }

    /// Compiles with the device's driver. Returns `None` to use the compiler that is registered for
    /// its [`target`](Self::target) instead.
    fn compile(&self, _source: &[u8], _options: &CompileOptions) -> Option<Result<Binary>> {
        None
    }

    /// Makes all completed writes durable, on a device that has persistent storage.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Called when the application closes the device. Its objects and queued work may outlive this.
    fn close(&self) {}

    /// Removes the name by which other processes open the device's shared memory.
    fn unlink(&self) -> Result<()> {
        Err(lacks(self.info(), "shared memory to unlink"))
    }

    /// Makes `size` bytes of host memory usable by kernels. The backend never frees that memory.
    fn wrap(&self, _start: NonNull<u8>, _size: usize) -> Result<Box<dyn Memory>> {
        Err(lacks(self.info(), "access to host memory"))
    }

    /// As [`wrap`](Self::wrap), for memory that nothing will write and that may be mapped read-only.
    fn wrap_read_only(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>> {
        self.wrap(start, size)
    }

    /// Wraps a driver queue that the application created.
    ///
    /// # Safety
    /// `native` is a live queue of the driver.
    unsafe fn adopt_stream(&self, _native: u64) -> Result<Box<dyn Stream>> {
        Err(lacks(self.info(), "driver queues to adopt"))
    }

    /// Wraps the first `size` bytes of a driver buffer that the application created. Only the driver
    /// knows that buffer's size and device, so the backend must check both.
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

    /// Waits for all work that this process has submitted to the device, by any library.
    fn finish_all_streams(&self) -> Result<()> {
        Ok(())
    }

    /// Creates one of the driver's images: with new memory, or backed by existing memory, given
    /// with an offset and a size. `None` means that the device's images are ordinary buffers.
    fn image(
        &self,
        _shape: ImageShape,
        _backing: Option<(&dyn Memory, usize, usize)>,
    ) -> Result<Option<Box<dyn Memory>>> {
        Ok(None)
    }
}

/// The error for an optional feature that `device` does not have.
fn lacks(device: &DeviceInfo, what: &str) -> Error {
    error!(Unsupported, "{} has no {what}", device.name.display())
}
