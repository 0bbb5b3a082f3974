//! The state of an open device: its backend, pool, queues and loaded modules.
//!
//! It is separate from [`Device`](super::Device) because buffers and kernels keep it alive after
//! the device has been closed. They hold it as a [`ParentDevice`].

use std::sync::Arc;
use std::time::Duration;

use super::buffer::{Backing, BlockPool, BlockRef, Origin};
use super::file_reader::{Pinned, Uploader};
use super::kernel::Modules;
use super::parent_device::ParentDevice;
use super::pool::{Class, Pool};
use super::queue::QueueSet;
use super::{Buffer, Kernel, Queue, trace, transfer};
use crate::backend::{self, AllocOptions, Capabilities, DeviceInfo, Pattern, registry};
use crate::compile::{self as compiler, Binary, CompileOptions};
use crate::error::{ErrorKind, Result, bail, error};
use crate::log::log;
use crate::settings;
use crate::threads::sync::Deadline;
use crate::threads::workers::{self, LoopOwner};

pub(crate) struct DeviceCore {
    pub(super) id: u64,
    pub(super) queue: Queue,
    pub(super) queues: Arc<QueueSet>,
    pub(crate) pool: Arc<BlockPool>,
    modules: Arc<Modules>,
    pub(crate) capabilities: &'static Capabilities,
    pub(super) backend: Box<dyn backend::Device>,
}

impl DeviceCore {
    pub(super) fn new(
        registry::Opened { device: backend, capabilities }: registry::Opened,
    ) -> Result<Arc<Self>> {
        let default_limit = (backend.info().memory_size / 4).min(capabilities.max_pool_bytes);
        let limit = settings::POOL_LIMIT.bytes()?.unwrap_or(default_limit);
        let id = super::unique_ids(1);
        let queues = QueueSet::new(id, backend.info().name.to_string_lossy().into());
        let queue = Queue::new(&queues, |owner| backend.stream(owner))?;
        log!(Info, "opened {}", queues.device_name);
        Ok(Arc::new(Self {
            id,
            queue,
            queues,
            pool: Arc::new(Pool::new(limit)),
            modules: Arc::default(),
            capabilities,
            backend,
        }))
    }

    pub(crate) fn info(&self) -> Result<DeviceInfo> {
        let mut info = self.backend.info().clone();
        self.backend.update(&mut info)?;
        Ok(info)
    }

    pub(crate) fn queue(&self) -> &Queue {
        &self.queue
    }

    pub(crate) fn unlink(&self) -> Result<()> {
        self.backend.unlink()
    }

    pub(crate) fn create_queue(&self) -> Result<Queue> {
        Queue::new(&self.queues, |owner| self.backend.stream(owner))
    }

    /// # Safety
    /// As for [`Device::adopt_queue`](super::Device::adopt_queue).
    pub(crate) unsafe fn adopt_queue(&self, native: u64) -> Result<Queue> {
        // SAFETY: the caller makes the same promise.
        Queue::new(&self.queues, |_| unsafe { self.backend.adopt_stream(native) })
    }

    pub(crate) fn allocate(self: &Arc<Self>, size: usize, options: AllocOptions) -> Result<Buffer> {
        if !(options.unpooled || options.write_file)
            && let Some(buffer) = Buffer::reuse(&self.pool, size, options.host)
        {
            if options.zero {
                // SAFETY: nothing else refers to a block that has just left the pool.
                unsafe {
                    transfer::fill(self.queue.loop_owner(), buffer.side()?, size, &Pattern::ZERO)
                }?;
            }
            return Ok(buffer);
        }
        let (backend, max_size) = (&self.backend, self.backend.info().max_buffer_size);
        let failure_prefix = || format!("cannot allocate {size} bytes on {}", self.name());
        if self.capabilities.has_own_memory && options.write_file {
            bail!(InvalidArgument, "{}: TG_MEM_WRITE_FILE applies only to DISK", failure_prefix());
        }
        if self.capabilities.has_own_memory && size as u64 > max_size.min(Class::MAX_SIZE as u64) {
            bail!(OutOfMemory, "{}: its largest buffer is {max_size} bytes", failure_prefix());
        }
        let class = (self.capabilities.has_own_memory && !options.unpooled)
            .then(|| Class::of(size, options.host));
        // Allocate the exact size if the size class is too large ever to be cached.
        let class = class
            .filter(|class| class.capacity() as u64 <= max_size.min(self.pool.stats().limit_bytes));
        let capacity = class.map_or(size, Class::capacity);
        let memory = self.allocate_with_retry(|| backend.allocate(capacity, options));
        let memory = Backing::Memory(memory.map_err(|error| error.context(failure_prefix()))?);
        let origin = if self.capabilities.has_own_memory {
            self.pool.count_allocation(capacity);
            match class {
                Some(class) => Origin::Pooled(self.pool.clone(), class),
                None => Origin::Unpooled(self.pool.clone()),
            }
        } else {
            Origin::Other
        };
        Ok(Buffer {
            block: BlockRef::new(self.clone(), memory, capacity, origin, false),
            offset: 0,
            size,
        })
    }

    /// Calls `allocate`. If memory is short, empties the pool and tries again. If it is still
    /// short, waits up to a second for queued work to release memory, and tries a last time.
    pub(super) fn allocate_with_retry<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        let mut outcome = allocate();
        for wait in [Duration::ZERO, Duration::from_secs(1)] {
            if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory) {
                let _ = self.queues.drain(Deadline::after(Some(wait)));
                if self.pool.trim(0) || !wait.is_zero() {
                    outcome = allocate();
                }
            }
        }
        outcome
    }

    pub(crate) fn sync(&self, timeout: Option<Duration>) -> Result<()> {
        match self.queues.sync(&self.queue, Deadline::after(timeout)) {
            Ok(()) => self.backend.flush(),
            Err(timeout) if timeout.kind() == ErrorKind::Timeout => Err(timeout),
            // Flush even though a queue failed, since the writes before the failure should still be
            // saved.
            Err(failure) => match self.backend.flush() {
                Ok(()) => Err(failure),
                Err(flush_error) => Err(failure.context(flush_error)),
            },
        }
    }

    /// Loads the function `entry` of `binary`.
    pub(crate) fn load(self: &Arc<Self>, binary: &Binary, entry: &str) -> Result<Kernel> {
        Kernel::load(self.clone(), &self.modules, binary, entry)
    }

    pub(crate) fn compile(&self, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        trace::compiling(|| backend::compile_for(&*self.backend, source, options))
    }

    pub(crate) fn compile_all(
        &self,
        sources: &[&[u8]],
        options: &CompileOptions,
    ) -> Result<Vec<Binary>> {
        compiler::in_parallel(sources, workers::get().width() as usize, |source| {
            self.compile(source, options)
        })
    }
}

impl ParentDevice for DeviceCore {
    fn id(&self) -> u64 {
        self.id
    }

    fn name(&self) -> &str {
        &self.queues.device_name
    }

    fn capabilities(&self) -> &'static Capabilities {
        self.capabilities
    }

    fn backend(&self) -> &dyn backend::Device {
        &*self.backend
    }

    fn uploader(self: Arc<Self>) -> Option<Arc<dyn Uploader>> {
        if self.queue.has_driver() { Some(self) } else { None }
    }
}

impl Uploader for DeviceCore {
    /// Pinning takes milliseconds, so the memory comes from the pool.
    fn pin(self: Arc<Self>, size: usize) -> Result<Pinned> {
        let buffer = self.allocate(size, AllocOptions { host: true, ..AllocOptions::default() })?;
        let start = buffer
            .host_pointer()
            .ok_or_else(|| error!(Internal, "pinned memory has no address"))?;
        let stream = self.backend.stream(&LoopOwner::new(super::unique_ids(1)))?;
        Ok(Pinned { start, stream, _owner: Box::new(buffer) })
    }
}
