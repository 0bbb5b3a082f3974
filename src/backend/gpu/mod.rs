//! All that CUDA and HIP share, which is nearly everything. `cuda` and `hip` supply a
//! [`Vendor`](vendor::Vendor) each.

mod adopted;
pub mod api;
pub mod compiler;
mod context;
pub mod driver;
mod event;
mod graph;
#[cfg(test)]
pub mod header_check;
mod kernel;
pub mod lowering;
mod memory;
mod opencl;
mod pinned;
mod registry;
mod staging;
pub mod status;
mod stream;
pub mod vendor;

use std::ptr::NonNull;
use std::sync::Arc;

use super::{AllocOptions, Capabilities, Device, DeviceInfo, Memory, Module, Stream};
use crate::compile::{Binary, CompileOptions, Language, Target};
use crate::error::{Result, bail};
use context::{Context, call_in};
use pinned::Pinned;
use registry::Access;

/// Freeing memory stalls a GPU, so its pool keeps more than other devices' do.
pub const CAPABILITIES: Capabilities =
    Capabilities { max_pool_bytes: u64::MAX, ..Capabilities::BASIC };

/// The most bytes of parameters that every GPU takes.
const MAX_PARAMETER_BYTES: usize = 4096;

/// What a device's memory needs.
struct Shared {
    staging: staging::Staging,
    context: Arc<Context>,
}

struct Gpu(Arc<Shared>);

impl Gpu {
    fn new(context: Context) -> Self {
        let context = Arc::new(context);
        Self(Arc::new(Shared { staging: staging::Staging::new(&context), context }))
    }

    fn pin(&self, start: NonNull<u8>, size: usize, access: Access) -> Result<Box<dyn Memory>> {
        let pinned = Pinned::register(&self.0.context, start, size, access)?;
        Ok(Box::new(memory::GpuMemory::over_host(&self.0, pinned)))
    }
}

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.0.context.info
    }

    fn update(&self, _info: &mut DeviceInfo) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::GpuMemory::allocate(&self.0, size, options)?))
    }

    fn wrap(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>> {
        self.pin(start, size, Access::Write)
    }

    fn wrap_read_only(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>> {
        self.pin(start, size, Access::Read)
    }

    fn compile(&self, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        let language = options.language;
        if language != Language::Native && !self.info().languages.contains(&language) {
            bail!(
                Unsupported,
                "{language} cannot be compiled for {}; use {}",
                self.info().kind,
                self.info().languages[0]
            );
        }
        let newest_compiler = self.0.context.driver.vendor.newest_compiler();
        let options = CompileOptions { newest_compiler, ..options.clone() };
        super::compile(&self.info().architecture.parse::<Target>()?, source, &options)
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        Ok(Box::new(kernel::GpuModule::load(&self.0.context, binary)?))
    }

    fn stream(&self, _tag: u64) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::GpuStream::create(&self.0.context)?))
    }

    unsafe fn adopt_stream(&self, native: u64) -> Result<Box<dyn Stream>> {
        // SAFETY: the caller promises a live stream.
        Ok(Box::new(unsafe { stream::GpuStream::adopt(&self.0.context, native) }?))
    }

    unsafe fn adopt_memory(
        &self,
        native: u64,
        size: usize,
        read_only: bool,
    ) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::GpuMemory::adopt(&self.0, native, size, read_only)?))
    }

    fn finish_all_streams(&self) -> Result<()> {
        self.0.context.finish_all_streams()
    }
}
