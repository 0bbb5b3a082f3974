//! Reserving addresses, and mapping physical memory at them.

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::reservation;
use tgrt_sim_machine::vendor_types::*;

use crate::DeviceAddress;

exports! {
    fn cuMemGetAllocationGranularity | hipMemGetAllocationGranularity(
        granularity: Out<usize>,
        properties: *const AllocationProperties,
        _option: GranularityOption,
    ) {
        // SAFETY: the caller passes null or properties.
        granularity.put(reservation::granularity(unsafe { properties.as_ref() })?)
    }

    fn cuMemAddressReserve | hipMemAddressReserve(
        address: Out<DeviceAddress>,
        size: usize,
        alignment: usize,
        _hint: DeviceAddress,
        flags: u64,
    ) {
        check_flags(flags, 0)?;
        address.put(reservation::reserve(size, alignment)? as DeviceAddress)
    }

    fn cuMemAddressFree | hipMemAddressFree(address: DeviceAddress, size: usize) {
        reservation::free(address as u64, size)
    }

    fn cuMemCreate | hipMemCreate(
        handle: Out<AllocationHandle>,
        size: usize,
        properties: *const AllocationProperties,
        flags: u64,
    ) {
        check_flags(flags, 0)?;
        // SAFETY: the caller passes null or properties.
        handle.put(reservation::create(unsafe { properties.as_ref() }, size)?)
    }

    fn cuMemRelease | hipMemRelease(handle: AllocationHandle) {
        reservation::release(handle)
    }

    fn cuMemMap | hipMemMap(
        address: DeviceAddress,
        size: usize,
        offset: usize,
        handle: AllocationHandle,
        flags: u64,
    ) {
        check_flags(flags, 0)?;
        reservation::map(address as u64, size, offset, handle)
    }

    fn cuMemUnmap | hipMemUnmap(address: DeviceAddress, size: usize) {
        reservation::unmap(address as u64, size)
    }

    fn cuMemSetAccess | hipMemSetAccess(
        address: DeviceAddress,
        size: usize,
        grants: *const AccessGrant,
        count: usize,
    ) {
        // SAFETY: the caller passes `count` grants.
        unsafe { reservation::set_access(address as u64, size, grants, count) }
    }
}
