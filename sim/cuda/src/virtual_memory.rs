//! CUDA's functions for reserving addresses and mapping physical memory at them.

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::calls::call;
use tgrt_sim_machine::reservation;
use tgrt_sim_machine::vendor_types::*;

use crate::types::*;

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemGetAllocationGranularity(
    granularity: Out<usize>,
    properties: *const AllocationProperties,
    _option: CUmemAllocationGranularity_flags,
) -> CUresult {
    call("cuMemGetAllocationGranularity", || {
        // SAFETY: the caller passes null or properties.
        granularity.put(reservation::granularity(unsafe { properties.as_ref() })?)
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
        address.put(reservation::reserve(size, alignment)?)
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
    properties: *const AllocationProperties,
    flags: u64,
) -> CUresult {
    call("cuMemCreate", || {
        check_flags(flags, 0)?;
        // SAFETY: the caller passes null or properties.
        handle.put(reservation::create(unsafe { properties.as_ref() }, size)?)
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
    grants: *const AccessGrant,
    count: usize,
) -> CUresult {
    call("cuMemSetAccess", || {
        // SAFETY: the caller passes `count` grants.
        unsafe { reservation::set_access(address, size, grants, count) }
    })
}
