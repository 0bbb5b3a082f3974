//! An open device: the owner of a pool, of queues, and of the code that is loaded on it.

use std::ffi::OsStr;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{
    Buffer, DeviceCore, HostMemory, ImageOptions, Kernel, PoolStats, Queue, Recorder, configure,
    trace,
};
use crate::backend::{self, AllocOptions, DeviceInfo, MapOptions, registry};
use crate::compile::{self as compiler, Binary, CompileOptions, Target};
use crate::error::Result;
use crate::{settings, threads::workers};

/// An open device. Each is independent of every other, even of the same name.
///
/// Dropping it closes it without blocking: work that can run finishes, and commands behind an
/// unsatisfied wait are cancelled. Its buffers, kernels and queues stay usable.
pub struct Device(Arc<DeviceCore>);

impl Device {
    /// Opens a device by name, such as `CPU`, `AUTO` or `DISK:weights.bin`.
    pub fn open(name: impl AsRef<OsStr>) -> Result<Self> {
        configure::start()?;
        DeviceCore::new(registry::open(name.as_ref())?).map(Self)
    }

    /// Opens a device of `kind` on the host's own context, so that the two can share queues and
    /// buffers. For `CL` the handles are a `cl_context` and a `cl_device_id`; both are retained.
    ///
    /// # Safety
    /// The handles are live objects of that kind's driver.
    pub unsafe fn adopt(kind: &str, context: u64, device: u64) -> Result<Self> {
        configure::start()?;
        // SAFETY: the caller makes the same promise.
        DeviceCore::new(unsafe { registry::adopt(kind, context, device) }?).map(Self)
    }

    /// Opens the device that `TGRT_DEVICE` names, else `CPU`.
    pub fn open_default() -> Result<Self> {
        match settings::DEVICE.get() {
            Some(name) => Self::open(name).map_err(|error| error.context("TGRT_DEVICE")),
            None => Self::open("CPU"),
        }
    }

    /// The names of the devices that exist on this machine, files aside.
    pub fn list() -> Vec<String> {
        registry::list()
    }

    /// What the device is and can do. For `DISK` this opens the file, to find its size.
    pub fn info(&self) -> Result<DeviceInfo> {
        self.0.info()
    }

    /// The default queue.
    pub fn queue(&self) -> &Queue {
        &self.0.queue
    }

    /// Makes a queue that is independent of the others.
    pub fn create_queue(&self) -> Result<Queue> {
        self.0.create_queue()
    }

    /// Makes the host's own driver queue, a stream or an in-order `cl_command_queue`, a queue of this device.
    /// Launches reach it before the call that submits them returns, unless they must wait for
    /// something on the host.
    ///
    /// # Safety
    /// `native` is a live queue of the device's driver.
    pub unsafe fn adopt_queue(&self, native: u64) -> Result<Queue> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.0.adopt_queue(native) }
    }

    /// Makes the first `size` bytes of the host's own driver buffer, a `cl_mem` or a device
    /// pointer, a buffer of this device. A `cl_mem` is retained, and a pointer is never freed.
    ///
    /// # Safety
    /// `native` is a live buffer of the device's driver.
    pub unsafe fn adopt_buffer(&self, native: u64, size: usize) -> Result<Buffer> {
        // SAFETY: the caller makes the same promise.
        unsafe { Buffer::adopt(&self.0, native, size, false, None) }
    }

    /// Makes a 2-D RGBA image. It is a buffer of its rows, which can be written, read and copied in
    /// whole pixels, and passed whole to a kernel's image parameter.
    pub fn image(&self, options: &ImageOptions) -> Result<Buffer> {
        Buffer::image(&self.0, options)
    }

    /// Waits for all that has been submitted to any of the device's queues. On `DISK` it then makes
    /// what was written durable, which the timeout does not cut short.
    pub fn sync(&self, timeout: Option<Duration>) -> Result<()> {
        self.0.sync(timeout)
    }

    /// Removes the name of a `DISK:shm:name` device's memory. It lasts until its last user is done.
    pub fn unlink(&self) -> Result<()> {
        self.0.unlink()
    }

    /// Allocates `size` bytes. Unless `options.zero`, they are zeros or what a freed buffer of this
    /// device held, and never uninitialised.
    pub fn alloc(&self, size: usize, options: AllocOptions) -> Result<Buffer> {
        let is_plain = !(options.zero || options.unpooled || options.write_file);
        if is_plain && let Some(buffer) = Buffer::reuse(&self.0.pool, size, options.host) {
            return Ok(buffer);
        }
        let zero = options.zero || self.0.capabilities.has_own_memory;
        Buffer::allocate(&self.0, size, AllocOptions { zero, ..options })
    }

    /// Makes the host's own memory a buffer, with no copy. If this fails, `memory.release` is
    /// dropped without being called.
    ///
    /// # Safety
    /// The memory stays valid until it is released, and the host does not touch it while queued
    /// work does.
    pub unsafe fn wrap(&self, memory: HostMemory) -> Result<Buffer> {
        // SAFETY: the caller makes the same promise.
        unsafe { Buffer::wrap(&self.0, memory) }
    }

    /// Makes a range of a file, or another device's host-visible buffer, a buffer of this one, with
    /// no copy. Work on the two devices is ordered only by signals and syncs.
    ///
    /// Writes reach a file only if its buffer is writable.
    ///
    /// # Safety
    /// Reads, writes and copies of the result are not ordered against those of `buffer`, or of
    /// other mappings of the same bytes, so the caller keeps them from racing. No kernel touches a
    /// part that the file has lost.
    pub unsafe fn map(&self, buffer: &Buffer, options: MapOptions) -> Result<Buffer> {
        Buffer::map(&self.0, buffer, options)
    }

    /// Compiles `source`, through the cache, and loads its function `entry`.
    pub fn compile(
        &self,
        source: impl AsRef<[u8]>,
        entry: &str,
        options: &CompileOptions,
    ) -> Result<Kernel> {
        Kernel::load(&self.0, &self.0.compile(source.as_ref(), options)?, entry)
    }

    /// Compiles each source for this device, in parallel, as a translation unit of its own.
    pub fn compile_binaries(
        &self,
        sources: &[&[u8]],
        options: &CompileOptions,
    ) -> Result<Vec<Binary>> {
        self.0.compile_all(sources, options)
    }

    /// Loads the function `entry` of `binary`. This needs no compiler.
    pub fn load(&self, binary: &Binary, entry: &str) -> Result<Kernel> {
        Kernel::load(&self.0, binary, entry)
    }

    /// Starts recording a graph.
    pub fn record(&self) -> Recorder {
        Recorder::new(self.0.clone())
    }

    /// What the caching allocator holds and has done.
    pub fn pool_stats(&self) -> PoolStats {
        self.0.pool.stats()
    }

    /// Gives cached memory back to the system until at most `keep` bytes are left.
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
        // Cached blocks refer to the device, so it could otherwise never be freed.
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

/// Compiles each source for `target`, in parallel, as a translation unit of its own. No device
/// is opened, and the target need not be this machine.
pub fn compile(
    target: &Target,
    sources: &[&[u8]],
    options: &CompileOptions,
) -> Result<Vec<Binary>> {
    configure::start()?;
    let one = |source: &[u8]| trace::compiling(|| backend::compile(target, source, options));
    compiler::in_parallel(sources, workers::get().width() as usize, one)
}
