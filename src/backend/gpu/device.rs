//! Lists and opens a vendor's GPUs, and implements [`Device`] for them.

use std::ffi::OsStr;
use std::ptr::NonNull;
use std::sync::Arc;

use once_cell::race::OnceBox;

use super::context::Context;
use super::driver::Driver;
use super::kernel::GpuModule;
use super::memory::GpuMemory;
use super::pinned::Pinned;
use super::staging::Staging;
use super::stream::GpuStream;
use super::vendor::Access;
use crate::backend::{
    AllocOptions, Device, DeviceInfo, Memory, Module, Stream, device_number, exit, numbered_name,
};
use crate::compile::Binary;
use crate::error::{Result, bail};
use crate::os::fork;
use crate::threads::workers::LoopOwner;

/// A driver that is loaded on first use. If loading fails, the next use tries again.
pub struct LazyDriver {
    loaded: OnceBox<Driver>,
    load: fn() -> Result<Driver>,
}

impl LazyDriver {
    pub const fn new(load: fn() -> Result<Driver>) -> Self {
        Self { loaded: OnceBox::new(), load }
    }

    fn get(&'static self) -> Result<&'static Driver> {
        exit::check()?;
        let driver = self.loaded.get_or_try_init(|| (self.load)().map(Box::new))?;
        if driver.fork_generation != fork::generation() {
            bail!(
                Unavailable,
                "the driver was in use before this process was forked, and cannot be used in the child; fork before opening the device, or start the child with exec"
            );
        }
        Ok(driver)
    }

    pub fn list(&'static self) -> Vec<String> {
        let Ok(driver) = self.get() else { return Vec::new() };
        (0..driver.device_count).map(|number| numbered_name(driver.vendor.kind(), number)).collect()
    }

    pub fn open(&'static self, suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
        let (number, driver) = (device_number(suffix)?, self.get()?);
        let count = driver.device_count;
        if number >= count {
            bail!(Unavailable, "there are only {count} such devices, numbered from 0");
        }
        let context = Arc::new(Context::open(driver, number)?);
        Ok(Box::new(Gpu { staging: Arc::new(Staging::new(&context)), context }))
    }
}

struct Gpu {
    staging: Arc<Staging>,
    context: Arc<Context>,
}

impl Gpu {
    fn pin(&self, start: NonNull<u8>, size: usize, access: Access) -> Result<Box<dyn Memory>> {
        let pinned = Pinned::register(&self.context, start, size, access)?;
        Ok(Box::new(GpuMemory::from_pinned(&self.staging, pinned)))
    }
}

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.context.info
    }

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>> {
        Ok(Box::new(GpuMemory::allocate(&self.staging, size, options)?))
    }

    fn wrap(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>> {
        self.pin(start, size, Access::Write)
    }

    fn wrap_read_only(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>> {
        self.pin(start, size, Access::Read)
    }

    fn newest_compiler(&self) -> Option<u32> {
        self.context.driver.vendor.newest_compiler()
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        Ok(Box::new(GpuModule::load(&self.staging, binary)?))
    }

    fn stream(&self, _owner: &Arc<LoopOwner>) -> Result<Box<dyn Stream>> {
        Ok(Box::new(GpuStream::create(&self.context)?))
    }

    unsafe fn adopt_stream(&self, native: u64) -> Result<Box<dyn Stream>> {
        // SAFETY: the caller guarantees a live stream.
        Ok(Box::new(unsafe { GpuStream::adopt(&self.context, native) }?))
    }

    unsafe fn adopt_memory(
        &self,
        native: u64,
        size: usize,
        read_only: bool,
    ) -> Result<Box<dyn Memory>> {
        Ok(Box::new(GpuMemory::adopt(&self.staging, native, size, read_only)?))
    }

    fn finish_all_streams(&self) -> Result<()> {
        self.context.finish_all_gpus()
    }
}
