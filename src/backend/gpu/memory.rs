//! The memory behind a GPU buffer: device memory that we allocated, pinned host memory, or device
//! memory that the application allocated.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use super::adopted;
use super::context::{Context, call_in};
use super::pinned::Pinned;
use super::staging::Staging;
use crate::backend::{AllocOptions, Memory, Side};
use crate::error::Result;

pub struct GpuMemory {
    /// The address at which kernels see the memory.
    address: u64,
    backing: Backing,
    /// The device's staging buffers and context.
    staging: Arc<Staging>,
}

enum Backing {
    Allocated,
    Pinned(Pinned),
    /// The application frees it.
    Adopted,
}

impl GpuMemory {
    pub fn allocate(staging: &Arc<Staging>, size: usize, options: AllocOptions) -> Result<Self> {
        if options.host {
            let pinned = Pinned::allocate(&staging.context, size)?;
            // SAFETY: the bytes were just allocated.
            unsafe { pinned.start.write_bytes(0, if options.zero { size } else { 0 }) };
            return Ok(Self::from_pinned(staging, pinned));
        }
        let mut address = 0;
        // SAFETY: `address` is writable.
        unsafe { call_in!(staging.context, allocate(&mut address, size.max(1))) }?;
        let memory = Self { address, backing: Backing::Allocated, staging: staging.clone() };
        if options.zero && size > 0 {
            // SAFETY: the range was just allocated.
            unsafe { staging.clear(address, size) }?;
        }
        Ok(memory)
    }

    pub fn from_pinned(staging: &Arc<Staging>, pinned: Pinned) -> Self {
        Self { address: pinned.address, backing: Backing::Pinned(pinned), staging: staging.clone() }
    }

    /// Borrows `size` bytes of the application's device memory, if kernels can use them.
    pub fn adopt(
        staging: &Arc<Staging>,
        address: u64,
        size: usize,
        read_only: bool,
    ) -> Result<Self> {
        adopted::check(&staging.context, address, size, read_only)?;
        Ok(Self { address, backing: Backing::Adopted, staging: staging.clone() })
    }

    /// Returns the context and the device address of `side`, if it is the memory of any GPU.
    pub fn locate(side: Side<'_>) -> Option<(&Context, u64)> {
        let Side::Device(memory, offset) = side else { return None };
        let memory = (memory as &dyn Any).downcast_ref::<Self>()?;
        Some((&memory.staging.context, memory.address + offset as u64))
    }
}

impl Drop for GpuMemory {
    fn drop(&mut self) {
        if matches!(self.backing, Backing::Allocated) {
            // SAFETY: we allocated the memory, and the runtime drops it only after its last use.
            let _ = unsafe { call_in!(self.staging.context, free(self.address)) };
        }
    }
}

impl Memory for GpuMemory {
    fn host(&self) -> Option<NonNull<u8>> {
        if let Backing::Pinned(pinned) = &self.backing { Some(pinned.start) } else { None }
    }

    fn address(&self) -> Option<u64> {
        Some(self.address)
    }

    fn native(&self) -> u64 {
        self.address
    }

    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller guarantees both ranges.
        unsafe { self.staging.download(destination, self.address + offset as u64, size) }
    }

    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller guarantees both ranges.
        unsafe { self.staging.upload(self.address + offset as u64, source, size) }
    }
}
