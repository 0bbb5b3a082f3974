//! Validates a device pointer that the application allocated and asks us to adopt.
//!
//! An allocator that uses virtual memory, such as PyTorch's `expandable_segments`, reserves a range
//! of addresses and maps it in chunks. The driver reports one chunk at a time, and a tensor may
//! span many, so the check walks through them.

use std::ffi::c_int;

use super::context::{Context, call_in};
use super::vendor::Access;
use crate::backend::{adopted_too_small, numbered_name};
use crate::error::{Result, bail, error};

/// Fails unless all `size` bytes from `start` are memory of this device that its kernels can use.
pub fn check(context: &Context, start: u64, size: usize, read_only: bool) -> Result<()> {
    let (guard, info) = (context.enter()?, &context.info);
    let ends_early = |end: u64| adopted_too_small(size, end - start);
    let (mut address, mut reservation) = (start, None);
    loop {
        let end = end_of_chunk(context, address).map_err(|cause| match address == start {
            true => error!(InvalidArgument, "{start:#x} is not a device pointer: {cause}"),
            false => ends_early(address),
        })?;
        let owner = owner_of(context, address)?;
        if owner != info.native_device as c_int {
            bail!(
                InvalidArgument,
                "{address:#x} is memory of {}, not of {}; adopt it on that device, and copy it",
                numbered_name(info.kind, owner as usize),
                info.name.display()
            );
        }
        let mapping = guard.vendor.mapping(address)?;
        if address != start && mapping.reservation != reservation {
            return Err(ends_early(address));
        }
        match mapping.access {
            Some(Access::Read) if !read_only => bail!(
                InvalidArgument,
                "{address:#x} is mapped for reading only; adopt it with TG_BUFFER_READ_ONLY"
            ),
            None => bail!(
                InvalidArgument,
                "the primary context of {} has no access to {address:#x}; allocate it in that context, or grant the device access",
                info.name.display()
            ),
            Some(_) => {}
        }
        if end - start >= size as u64 {
            return Ok(());
        }
        if mapping.reservation.is_none() {
            return Err(ends_early(end));
        }
        (address, reservation) = (end, mapping.reservation);
    }
}

/// Returns the end of the allocation or mapped chunk that contains `address`.
fn end_of_chunk(context: &Context, address: u64) -> Result<u64> {
    let (mut base, mut size) = (0, 0);
    // SAFETY: both results are writable, and the driver does not dereference the address.
    unsafe { call_in!(context, address_range(&mut base, &mut size, address)) }?;
    let end = base.checked_add(size as u64).filter(|&end| end > address);
    end.ok_or_else(|| error!(InvalidArgument, "the driver reports a range that ends before it"))
}

/// Returns the number of the device that `address` belongs to.
fn owner_of(context: &Context, address: u64) -> Result<c_int> {
    let (mut device, attribute): (c_int, _) = (0, context.driver.constants.pointer_device);
    // SAFETY: this attribute is an int, and the driver does not dereference the address.
    unsafe { call_in!(context, pointer_attribute((&raw mut device).cast(), attribute, address)) }?;
    Ok(device)
}
