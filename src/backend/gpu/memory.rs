//! A GPU's memory: its own, the host's pinned, or what the host has allocated on it.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use super::pinned::Pinned;
use super::{Context, Shared, adopted, call_in};
use crate::backend::{AllocOptions, Memory, Side};
use crate::error::Result;

pub struct GpuMemory {
    address: u64,
    owner: Owner,
    device: Arc<Shared>,
}

enum Owner {
    Us,
    Pinned(Pinned),
    Host,
}

impl GpuMemory {
    pub fn allocate(device: &Arc<Shared>, size: usize, options: AllocOptions) -> Result<Self> {
        if options.host {
            let pinned = Pinned::allocate(&device.context, size)?;
            // SAFETY: the bytes are new and ours.
            unsafe { pinned.start.write_bytes(0, if options.zero { size } else { 0 }) };
            return Ok(Self::over_host(device, pinned));
        }
        let mut address = 0;
        // SAFETY: `address` is writable.
        unsafe { call_in!(device.context, allocate, &mut address, size.max(1)) }?;
        let memory = Self { address, owner: Owner::Us, device: device.clone() };
        if options.zero && size > 0 {
            // SAFETY: the range is new and ours.
            unsafe { device.staging.clear(address, size) }?;
        }
        Ok(memory)
    }

    pub fn over_host(device: &Arc<Shared>, pinned: Pinned) -> Self {
        Self { address: pinned.address, owner: Owner::Pinned(pinned), device: device.clone() }
    }

    /// Checks that kernels can use `size` bytes of the host's allocation from `address`.
    pub fn adopt(device: &Arc<Shared>, address: u64, size: usize, read_only: bool) -> Result<Self> {
        adopted::check(&device.context, address, size, read_only)?;
        Ok(Self { address, owner: Owner::Host, device: device.clone() })
    }

    /// The context and the address of a side that is some GPU's own memory.
    pub fn locate(side: Side<'_>) -> Option<(&Context, u64)> {
        let Side::Device(memory, offset) = side else { return None };
        let memory = (memory as &dyn Any).downcast_ref::<Self>()?;
        Some((&memory.device.context, memory.address + offset as u64))
    }
}

impl Drop for GpuMemory {
    fn drop(&mut self) {
        if matches!(self.owner, Owner::Us) {
            // SAFETY: the allocation is ours, and the runtime has seen its last use finish.
            let _ = unsafe { call_in!(self.device.context, free, self.address) };
        }
    }
}

impl Memory for GpuMemory {
    fn host(&self) -> Option<NonNull<u8>> {
        if let Owner::Pinned(pinned) = &self.owner { Some(pinned.start) } else { None }
    }

    fn address(&self) -> Option<u64> {
        Some(self.address)
    }

    fn native(&self) -> u64 {
        self.address
    }

    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { self.device.staging.download(destination, self.address + offset as u64, size) }
    }

    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { self.device.staging.upload(self.address + offset as u64, source, size) }
    }
}
