//! The state of an open device: its backend, pool, queues and loaded modules.
//!
//! It is separate from [`Device`](super::Device) because buffers and kernels keep it alive after
//! the device has been closed.

use std::sync::Arc;
use std::time::Duration;

use super::kernel::Modules;
use super::pool::Pool;
use super::queue::QueueSet;
use super::{Queue, trace};
use crate::backend::{self, Capabilities, DeviceInfo, registry};
use crate::compile::{self as compiler, Binary, CompileOptions};
use crate::error::{ErrorKind, Result};
use crate::log::log;
use crate::threads::sync::Deadline;
use crate::{settings, threads::workers};

pub(crate) struct DeviceCore {
    pub(super) id: u64,
    pub(super) queue: Queue,
    pub(super) queues: Arc<QueueSet>,
    pub(crate) pool: Arc<Pool>,
    pub(super) modules: Modules,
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
            modules: Modules::default(),
            capabilities,
            backend,
        }))
    }

    pub(super) fn name(&self) -> &str {
        &self.queues.device_name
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
