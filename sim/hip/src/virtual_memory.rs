//! HIP's functions for reserving addresses and mapping physical memory at them.

use std::ffi::c_void;

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::status::INVALID_VALUE;
use tgrt_sim_machine::vendor_types::*;
use tgrt_sim_machine::{context, memory, require, reservation};

use crate::call;
use crate::types::*;

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemGetAllocationGranularity(
    granularity: Out<usize>,
    properties: *const AllocationProperties,
    _option: hipMemAllocationGranularity_flags,
) -> hipError_t {
    call("hipMemGetAllocationGranularity", || {
        // SAFETY: the caller passes null or properties.
        granularity.put(reservation::granularity(unsafe { properties.as_ref() })?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemAddressReserve(
    address: Out<*mut c_void>,
    size: usize,
    alignment: usize,
    _hint: *mut c_void,
    flags: u64,
) -> hipError_t {
    call("hipMemAddressReserve", || {
        check_flags(flags, 0)?;
        address.put(reservation::reserve(size, alignment)? as *mut c_void)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemAddressFree(address: *mut c_void, size: usize) -> hipError_t {
    call("hipMemAddressFree", || reservation::free(address as u64, size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemCreate(
    handle: Out<hipMemGenericAllocationHandle_t>,
    size: usize,
    properties: *const AllocationProperties,
    flags: u64,
) -> hipError_t {
    call("hipMemCreate", || {
        check_flags(flags, 0)?;
        // SAFETY: the caller passes null or properties.
        handle.put(reservation::create(unsafe { properties.as_ref() }, size)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemRelease(handle: hipMemGenericAllocationHandle_t) -> hipError_t {
    call("hipMemRelease", || reservation::release(handle))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemMap(
    address: *mut c_void,
    size: usize,
    offset: usize,
    handle: hipMemGenericAllocationHandle_t,
    flags: u64,
) -> hipError_t {
    call("hipMemMap", || {
        check_flags(flags, 0)?;
        reservation::map(address as u64, size, offset, handle)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemUnmap(address: *mut c_void, size: usize) -> hipError_t {
    call("hipMemUnmap", || reservation::unmap(address as u64, size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemSetAccess(
    address: *mut c_void,
    size: usize,
    grants: *const AccessGrant,
    count: usize,
) -> hipError_t {
    call("hipMemSetAccess", || {
        // SAFETY: the caller passes `count` grants.
        unsafe { reservation::set_access(address as u64, size, grants, count) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemGetAccess(
    flags: Out<u64>,
    location: *const Location,
    address: *mut c_void,
) -> hipError_t {
    call("hipMemGetAccess", || {
        // SAFETY: the caller passes null or a location.
        let device = reservation::device_at(unsafe { location.as_ref() }.ok_or(INVALID_VALUE)?)?;
        require!(
            device == context::device_of_primary(context::current()),
            INVALID_VALUE,
            "only the current device is simulated"
        );
        let pointer = memory::describe(address as u64, INVALID_VALUE)?;
        if pointer.is_reserved {
            flags.put(pointer.access_flags().into())
        } else {
            Err(INVALID_VALUE)
        }
    })
}
