//! Checks a device pointer that the host has allocated itself.
//!
//! An allocator that uses virtual memory, such as PyTorch's `expandable_segments`, reserves a range
//! of addresses and maps it in chunks. The driver reports one chunk at a time, and a tensor may
//! span many.

use std::ffi::c_int;

use super::api::shared;
use super::{Context, call_in};
use crate::backend::{adopted_too_small, numbered};
use crate::error::{Result, bail, error};

/// Fails unless all `size` bytes from `start` are memory of this device that its kernels can use.
pub fn check(context: &Context, start: u64, size: usize, read_only: bool) -> Result<()> {
    let (entered, info) = (context.enter()?, &context.info);
    let too_long = |end: u64| adopted_too_small(size, end - start);
    let (mut address, mut reservation) = (start, None);
    loop {
        let end = end_of_chunk(context, address).map_err(|cause| match address == start {
            true => error!(InvalidArgument, "{start:#x} is not a device pointer: {cause}"),
            false => too_long(address),
        })?;
        let owner = owner_of(context, address)?;
        if owner != info.native_device as c_int {
            bail!(
                InvalidArgument,
                "{address:#x} is memory of {}, not of {}; adopt it on that device, and copy it",
                numbered(info.kind, owner as usize),
                info.name.display()
            );
        }
        let mapping = entered.vendor.mapping(&context.driver.api, address)?;
        if address != start && mapping.reservation != reservation {
            return Err(too_long(address));
        }
        match mapping.access {
            shared::ACCESS_READ_WRITE => {}
            shared::ACCESS_READ if read_only => {}
            shared::ACCESS_READ => bail!(
                InvalidArgument,
                "{address:#x} is mapped for reading only; adopt it with TG_BUFFER_READ_ONLY"
            ),
            _ => bail!(
                InvalidArgument,
                "the primary context of {} has no access to {address:#x}; allocate it in that context, or grant the device access",
                info.name.display()
            ),
        }
        if end - start >= size as u64 {
            return Ok(());
        }
        if mapping.reservation.is_none() {
            return Err(too_long(end));
        }
        (address, reservation) = (end, mapping.reservation);
    }
}

/// The end of the allocation or mapping that `address` is in.
fn end_of_chunk(context: &Context, address: u64) -> Result<u64> {
    let (mut base, mut size) = (0, 0);
    // SAFETY: both are writable, and the driver only looks the address up.
    unsafe { call_in!(context, address_range, &mut base, &mut size, address) }?;
    let end = base.checked_add(size as u64).filter(|&end| end > address);
    end.ok_or_else(|| error!(InvalidArgument, "the driver's range for it does not contain it"))
}

fn owner_of(context: &Context, address: u64) -> Result<c_int> {
    let (mut device, attribute): (c_int, _) = (0, shared::POINTER_DEVICE_ORDINAL);
    // SAFETY: that attribute is an int, and the driver only looks the address up.
    unsafe { call_in!(context, pointer_attribute, (&raw mut device).cast(), attribute, address) }
        .map(|()| device)
}
