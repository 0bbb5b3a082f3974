//! Allocating, registering and freeing memory.

use std::sync::Arc;

pub use crate::block::Access;
use crate::block::{Block, Kind};
use crate::settings::SETTINGS;
use crate::state::{Guard, Vendor, lock};
use crate::status::*;
use crate::{refuse, require, scheduler, system};

/// The largest pinned allocation, in bytes.
const PINNED_LIMIT: usize = 16 << 30;

/// Allocates on the current device.
pub fn allocate(size: usize) -> Result<u64> {
    let mut machine = lock()?;
    let context = machine.current()?;
    machine.require_no_capture()?;
    require!(size > 0, INVALID_VALUE, "the size is zero");
    let device = machine.context(context)?.device;
    if size > SETTINGS.memory - machine.address_space.used(device) {
        return Err(OUT_OF_MEMORY);
    }
    let address_space = Arc::make_mut(&mut machine.address_space);
    Ok(address_space.allocate(Kind::Device(device), context, Access::default(), size)?.address)
}

/// Frees what [`allocate`] returned.
pub fn free(address: u64) -> Result {
    let mut machine = lock()?;
    let status = if machine.vendor == Vendor::Hip { INVALID_DEVICE_POINTER } else { INVALID_VALUE };
    let block = match machine.address_space.find(address, 1) {
        Some((block, 0)) if matches!(block.kind, Kind::Device(_)) => block.clone(),
        _ => return Err(refuse(status, format_args!("{address:#x} is not a live allocation"))),
    };
    machine.require_owner(block.context)?;
    remove(machine, &block)
}

/// A driver's description of a device address.
pub struct Pointer {
    /// The start and size of its allocation or, in a reserved range, of its one mapping.
    pub extent: (u64, usize),
    /// The start of its allocation or reserved range.
    pub range_start: u64,
    /// Whether it is in a reserved range.
    pub is_reserved: bool,
    /// The device that it was allocated on or, for host memory, the device that pinned it.
    pub device: i32,
    /// Whether the current context may read it.
    pub is_readable: bool,
    /// Whether the current context may write it.
    pub is_writable: bool,
}

/// Describes an address, or fails with `status_if_unknown` if nothing is there. A failure is not reported as
/// a violation.
pub fn describe(address: u64, status_if_unknown: Status) -> Result<Pointer> {
    let mut machine = lock()?;
    let context = machine.current()?;
    let (block, offset) = machine.address_space.find(address, 1).ok_or(status_if_unknown)?;
    let is_reserved = block.kind == Kind::Reserved;
    let (range, device) = match is_reserved {
        true => block.mappings.lock().unwrap().mapping_at(offset).ok_or(status_if_unknown)?,
        false => (0..block.size, machine.contexts[&block.context].device),
    };
    let [is_readable, is_writable] = [false, true].map(|write| {
        block.is_reachable_from(context, &machine.contexts[&context].peers)
            && block.permits(context, offset..offset + 1, write)
    });
    let (extent, range_start) = ((block.address + range.start as u64, range.len()), block.address);
    Ok(Pointer { extent, range_start, is_reserved, device, is_readable, is_writable })
}

impl Pointer {
    /// Returns the current context's access, in the flags that both vendors use.
    pub fn access_flags(&self) -> u32 {
        u32::from(self.is_readable) | u32::from(self.is_writable) << 1
    }
}

/// Allocates pinned host memory, which devices see at the same address.
pub fn allocate_pinned(size: usize, access: Access) -> Result<usize> {
    let mut machine = lock()?;
    let context = machine.current()?;
    machine.require_no_capture()?;
    require!(size > 0, INVALID_VALUE, "the size is zero");
    if size > PINNED_LIMIT {
        return Err(OUT_OF_MEMORY);
    }
    Ok(Arc::make_mut(&mut machine.address_space)
        .allocate(Kind::Pinned, context, access, size)?
        .host)
}

/// Frees what [`allocate_pinned`] returned.
pub fn free_pinned(host: usize) -> Result {
    remove_host(host, Kind::Pinned, INVALID_VALUE)
}

/// Pins the caller's memory, which devices see at another address.
///
/// A library cannot know what the application has pinned or protected, so these failures are not
/// violations. The exception is an overlap on HIP, which the real runtime does not detect.
pub fn register(host: usize, size: usize, access: Access) -> Result {
    let mut machine = lock()?;
    let context = machine.current()?;
    require!(host != 0 && size > 0, INVALID_VALUE, "the range is null or empty");
    machine.require_no_capture()?;
    if machine.address_space.find_host(host, size).is_some() {
        // The real HIP runtime succeeds here, and later unregisters the wrong range.
        require!(
            machine.vendor == Vendor::Cuda,
            ALREADY_REGISTERED,
            "the range overlaps a pinned range, which HIP would not detect"
        );
        return Err(ALREADY_REGISTERED);
    }
    if !system::is_mapped(host, size, !access.read_only) {
        return Err(INVALID_VALUE);
    }
    Arc::make_mut(&mut machine.address_space).register(context, access, host, size);
    Ok(())
}

/// Undoes [`register`].
pub fn unregister(host: usize) -> Result {
    remove_host(host, Kind::Registered, NOT_REGISTERED)
}

/// Returns the device address of a byte of pinned or registered memory. A failure is not reported
/// as a violation.
pub fn device_address(host: usize) -> Result<u64> {
    let mut machine = lock()?;
    let context = machine.current()?;
    let block = machine.address_space.find_host(host, 1);
    let block = block.filter(|block| block.access.mapped && block.is_reachable_from(context, &[]));
    block.map(|block| block.address + (host - block.host) as u64).ok_or(INVALID_VALUE)
}

fn remove_host(host: usize, kind: Kind, status: Status) -> Result {
    let mut machine = lock()?;
    let block = match machine.address_space.find_host(host, 1) {
        Some(block) if block.host == host && block.kind == kind => block.clone(),
        _ => {
            return Err(refuse(
                status,
                format_args!("{host:#x} does not start a block that was pinned in this way"),
            ));
        }
    };
    if block.access.portable {
        machine.require_any_context(block.context)?;
    } else {
        machine.require_owner(block.context)?;
    }
    remove(machine, &block)
}

/// Frees a block, after waiting for any queued work that still uses it.
fn remove(machine: Guard, block: &Arc<Block>) -> Result {
    machine.require_no_capture()?;
    let mut machine = scheduler::report_and_wait_for_users(machine, "the memory", |job| {
        job.blocks.iter().any(|used| Arc::ptr_eq(used, block))
    });
    if SETTINGS.free_waits {
        machine = scheduler::wait_for_jobs(machine, |job| job.context == block.context);
    }
    Arc::make_mut(&mut machine.address_space).remove(block);
    Ok(())
}
