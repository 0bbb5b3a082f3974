//! Reserving addresses, and mapping physical memory at them.

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::calls::call;
use tgrt_sim_machine::status::{INVALID_VALUE, Result};
use tgrt_sim_machine::{refuse, require, reservation};

use crate::types::*;

fn device_at(location: &CUmemLocation) -> Result<i32> {
    require!(
        location.r#type == CU_MEM_LOCATION_TYPE_DEVICE,
        INVALID_VALUE,
        "the location is not a device"
    );
    Ok(location.id)
}

fn device_of(properties: Option<&CUmemAllocationProp>) -> Result<i32> {
    let pinned = properties.filter(|it| it.r#type == CU_MEM_ALLOCATION_TYPE_PINNED);
    device_at(
        &pinned.ok_or_else(|| refuse(INVALID_VALUE, "the allocation is not pinned"))?.location,
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemGetAllocationGranularity(
    granularity: Out<usize>,
    properties: *const CUmemAllocationProp,
    _option: CUmemAllocationGranularity_flags,
) -> CUresult {
    call("cuMemGetAllocationGranularity", || {
        // SAFETY: the caller passes null or properties.
        device_of(unsafe { properties.as_ref() })?;
        granularity.put(reservation::GRANULARITY)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemAddressReserve(
    address: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    _hint: CUdeviceptr,
    flags: u64,
) -> CUresult {
    call("cuMemAddressReserve", || {
        check_flags(flags, 0)?;
        require!(
            alignment <= reservation::GRANULARITY,
            INVALID_VALUE,
            "that alignment is not simulated"
        );
        address.put(reservation::reserve(size)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemAddressFree(address: CUdeviceptr, size: usize) -> CUresult {
    call("cuMemAddressFree", || reservation::free(address, size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemCreate(
    handle: Out<CUmemGenericAllocationHandle>,
    size: usize,
    properties: *const CUmemAllocationProp,
    flags: u64,
) -> CUresult {
    call("cuMemCreate", || {
        check_flags(flags, 0)?;
        // SAFETY: the caller passes null or properties.
        handle.put(reservation::create(device_of(unsafe { properties.as_ref() })?, size)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemRelease(handle: CUmemGenericAllocationHandle) -> CUresult {
    call("cuMemRelease", || reservation::release(handle))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemMap(
    address: CUdeviceptr,
    size: usize,
    offset: usize,
    handle: CUmemGenericAllocationHandle,
    flags: u64,
) -> CUresult {
    call("cuMemMap", || {
        check_flags(flags, 0)?;
        reservation::map(address, size, offset, handle)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemUnmap(address: CUdeviceptr, size: usize) -> CUresult {
    call("cuMemUnmap", || reservation::unmap(address, size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemSetAccess(
    address: CUdeviceptr,
    size: usize,
    grants: *const CUmemAccessDesc,
    count: usize,
) -> CUresult {
    call("cuMemSetAccess", || {
        require!(!grants.is_null() && count > 0, INVALID_VALUE, "there is no access to set");
        // SAFETY: the caller gives `count` of them.
        unsafe { std::slice::from_raw_parts(grants, count) }.iter().try_for_each(|grant| {
            reservation::set_access(address, size, device_at(&grant.location)?, grant.flags)
        })
    })
}
