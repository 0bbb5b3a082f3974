//! `Device`, from which a Rust program creates buffers, kernels, queues and graphs.

use std::ffi::OsStr;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::parent_device::ParentDevice;
use super::{
    Buffer, DeviceCore, HostMemory, ImageOptions, Kernel, PoolStats, Queue, Recorder, configure,
    trace,
};
use crate::backend::{self, AllocOptions, DeviceInfo, MapOptions, registry};
use crate::compile::{self as compiler, Binary, CompileOptions, Target};
use crate::error::Result;
use crate::{settings, threads::workers};

/// An open device. Opening the same name twice gives two independent devices.
///
/// Dropping it closes it without blocking. Queued work that can run still finishes, and commands
/// behind an unsatisfied wait are cancelled. Its buffers, kernels and queues stay usable.
pub struct Device(Arc<DeviceCore>);

impl Device {
    /// Opens a device by name, such as `CPU`, `AUTO` or `DISK:weights.bin`.
    pub fn open(name: impl AsRef<OsStr>) -> Result<Self> {
        configure::start()?;
        DeviceCore::new(registry::open(name.as_ref())?).map(Self)
    }

    /// Opens a device of `kind` on a driver context that the application created, so that the
    /// application and libtgrt can share queues and buffers. For `CL` the handles are a
    /// `cl_context` and a `cl_device_id`, and both are retained.
    ///
    /// # Safety
    /// The handles must be live objects of the driver for `kind`.
    pub unsafe fn adopt(kind: &str, context: u64, device: u64) -> Result<Self> {
        configure::start()?;
        // SAFETY: the caller makes the same promise.
        DeviceCore::new(unsafe { registry::adopt(kind, context, device) }?).map(Self)
    }

    /// Opens the device that `TGRT_DEVICE` names, or else `CPU`.
    pub fn open_default() -> Result<Self> {
        match settings::DEVICE.get() {
            Some(name) => Self::open(name).map_err(|error| error.context("TGRT_DEVICE")),
            None => Self::open("CPU"),
        }
    }

    /// Returns the names of the devices on this machine. `DISK` devices are not listed.
    pub fn list() -> Vec<String> {
        registry::list()
    }

    /// Returns the device's properties and limits. For `DISK` this opens the file to find its size.
    pub fn info(&self) -> Result<DeviceInfo> {
        self.0.info()
    }

    /// The default queue.
    pub fn queue(&self) -> &Queue {
        &self.0.queue
    }

    /// Creates a queue that runs independently of the device's other queues.
    pub fn create_queue(&self) -> Result<Queue> {
        self.0.create_queue()
    }

    /// Creates a queue that submits to the application's driver queue: a stream, or an in-order
    /// `cl_command_queue`. A launch reaches the driver before the call that submits it returns,
    /// unless it is queued behind work on the host.
    ///
    /// # Safety
    /// `native` is a live queue of the device's driver.
    pub unsafe fn adopt_queue(&self, native: u64) -> Result<Queue> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.0.adopt_queue(native) }
    }

    /// Creates a buffer from the first `size` bytes of the application's driver buffer. That is a
    /// `cl_mem`, which is retained, or a device pointer, which is never freed.
    ///
    /// # Safety
    /// `native` is a live buffer of the device's driver.
    pub unsafe fn adopt_buffer(&self, native: u64, size: usize) -> Result<Buffer> {
        // SAFETY: the caller makes the same promise.
        unsafe { Buffer::adopt(&self.0, native, size, false, None) }
    }

    /// Creates an image. The result is a buffer that appears to hold the rows with no
    /// padding. It can be written, read and copied in whole pixels, and the entire image can be
    /// passed to a kernel's image parameter.
    pub fn image(&self, options: &ImageOptions) -> Result<Buffer> {
        Buffer::image(&self.0, options)
    }

    /// Waits for all the work that has been submitted to the device's queues. On `DISK` it then
    /// flushes what was written to storage. The timeout does not apply to the flush.
    pub fn sync(&self, timeout: Option<Duration>) -> Result<()> {
        self.0.sync(timeout)
    }

    /// Removes the name of a `DISK:shm:name` device's shared memory. Existing buffers stay valid.
    pub fn unlink(&self) -> Result<()> {
        self.0.unlink()
    }

    /// Allocates `size` bytes. Without `options.zero` they hold zeros or the contents of a freed
    /// buffer of this device. They are never uninitialised.
    pub fn alloc(&self, size: usize, options: AllocOptions) -> Result<Buffer> {
        let is_plain = !(options.zero || options.unpooled || options.write_file);
        if is_plain && let Some(buffer) = Buffer::reuse(&self.0.pool, size, options.host) {
            return Ok(buffer);
        }
        let zero = options.zero || self.0.capabilities.has_own_memory;
        self.0.allocate(size, AllocOptions { zero, ..options })
    }

    /// Creates a buffer that uses the application's memory, without copying. If this fails,
    /// `memory.release` is dropped without being called.
    ///
    /// # Safety
    /// The memory stays valid until it is released, and the application does not touch it while
    /// queued work does.
    pub unsafe fn wrap(&self, memory: HostMemory) -> Result<Buffer> {
        // SAFETY: the caller makes the same promise.
        unsafe { Buffer::wrap(&self.0, memory) }
    }

    /// Creates a buffer that shares the memory of `buffer`, without copying. `buffer` is a range of
    /// a file, or a host-visible buffer of another device. Work on the two devices is ordered only
    /// by signals and syncs.
    ///
    /// Writes reach a file only if `buffer` is writable.
    ///
    /// # Safety
    /// Reads, writes and copies of the result are not ordered against those of `buffer` or of other
    /// mappings of the same bytes, so the caller must keep them from racing. If the file shrinks,
    /// no kernel may touch the missing part.
    pub unsafe fn map(&self, buffer: &Buffer, options: MapOptions) -> Result<Buffer> {
        Buffer::map(&self.0, buffer, options)
    }

    /// Compiles `source`, or finds it in the cache, and loads the function named `entry`.
    pub fn compile(
        &self,
        source: impl AsRef<[u8]>,
        entry: &str,
        options: &CompileOptions,
    ) -> Result<Kernel> {
        self.0.load(&self.0.compile(source.as_ref(), options)?, entry)
    }

    /// Compiles the sources for this device in parallel. Each is a separate translation unit.
    pub fn compile_binaries(
        &self,
        sources: &[&[u8]],
        options: &CompileOptions,
    ) -> Result<Vec<Binary>> {
        self.0.compile_all(sources, options)
    }

    /// Loads the function `entry` of `binary`. This needs no compiler.
    pub fn load(&self, binary: &Binary, entry: &str) -> Result<Kernel> {
        self.0.load(binary, entry)
    }

    /// Starts recording a graph.
    pub fn record(&self) -> Recorder {
        Recorder::new(self.0.clone())
    }

    /// Returns the statistics of the pool, which caches freed memory for reuse.
    pub fn pool_stats(&self) -> PoolStats {
        self.0.pool.stats()
    }

    /// Returns cached memory to the system until at most `keep` bytes remain cached.
    pub fn trim_pool(&self, keep: u64) {
        self.0.pool.trim(keep);
    }

    /// Sets how many bytes of freed memory may stay cached.
    pub fn set_pool_limit(&self, limit: u64) {
        self.0.pool.set_limit(limit);
    }

    pub(crate) fn core(&self) -> &Arc<DeviceCore> {
        &self.0
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // Cached blocks keep the device alive, so it would never be freed if the pool kept them.
        self.0.pool.close();
        self.0.queues.close();
        self.0.backend.close();
        trace::flush();
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.0.name()).finish()
    }
}

/// Compiles the sources for `target` in parallel. Each is a separate translation unit. No device is
/// opened, and the target need not match this machine.
pub fn compile(
    target: &Target,
    sources: &[&[u8]],
    options: &CompileOptions,
) -> Result<Vec<Binary>> {
    configure::start()?;
    let compile_one =
        |source: &[u8]| trace::compiling(|| backend::compile(target, source, options));
    compiler::in_parallel(sources, workers::get().width() as usize, compile_one)
}
