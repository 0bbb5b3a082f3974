//! HIP's functions for allocating, copying and filling memory.

use std::ffi::{c_int, c_uint, c_void};

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::memory::{self, Access};
use tgrt_sim_machine::status::{INVALID_VALUE, NOT_FOUND};
use tgrt_sim_machine::{context, require, transfer};

use crate::call;
use crate::types::*;

/// HIP makes all pinned memory portable and mapped, whatever its flags.
const PINNED: Access = Access { portable: true, mapped: true, read_only: false };

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMalloc(address: Out<*mut c_void>, size: usize) -> hipError_t {
    call("hipMalloc", || {
        address.put(if size == 0 { 0 } else { memory::allocate(size)? } as *mut c_void)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipFree(address: *mut c_void) -> hipError_t {
    call("hipFree", || if address.is_null() { Ok(()) } else { memory::free(address as u64) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemGetAddressRange(
    base: Out<hipDeviceptr_t>,
    size: Out<usize>,
    address: hipDeviceptr_t,
) -> hipError_t {
    call("hipMemGetAddressRange", || {
        let range = memory::describe(address as u64, NOT_FOUND)?.extent;
        // Unlike CUDA, HIP does not document either result as optional.
        base.put(range.0 as hipDeviceptr_t)?;
        size.put(range.1)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipPointerGetAttribute(
    value: *mut c_void,
    attribute: hipPointer_attribute,
    address: hipDeviceptr_t,
) -> hipError_t {
    call("hipPointerGetAttribute", || {
        let is_simulated = attribute == HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL && !value.is_null();
        require!(is_simulated, INVALID_VALUE, "{attribute} is not simulated, or has no result");
        let device = memory::describe(address as u64, INVALID_VALUE)?.device;
        // SAFETY: the caller gives room for the attribute's type.
        unsafe { value.cast::<c_int>().write(device) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipHostMalloc(
    host: Out<*mut c_void>,
    size: usize,
    flags: c_uint,
) -> hipError_t {
    call("hipHostMalloc", || {
        check_flags(flags, hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent)?;
        host.put(if size == 0 { 0 } else { memory::allocate_pinned(size, PINNED)? } as *mut c_void)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipHostFree(host: *mut c_void) -> hipError_t {
    call("hipHostFree", || if host.is_null() { Ok(()) } else { memory::free_pinned(host as usize) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipHostRegister(host: *mut c_void, size: usize, flags: c_uint) -> hipError_t {
    call("hipHostRegister", || {
        check_flags(flags, hipHostRegisterPortable | hipHostRegisterMapped)?;
        memory::register(host as usize, size, PINNED)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemcpyHtoDAsync(
    to: hipDeviceptr_t,
    from: *mut c_void,
    size: usize,
    stream: hipStream_t,
) -> hipError_t {
    call("hipMemcpyHtoDAsync", || {
        // SAFETY: the caller keeps the host memory valid for the copy.
        unsafe { transfer::upload(to as u64, from.cast(), size, stream) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemcpyPeerAsync(
    to: *mut c_void,
    to_device: c_int,
    from: *const c_void,
    from_device: c_int,
    size: usize,
    stream: hipStream_t,
) -> hipError_t {
    call("hipMemcpyPeerAsync", || {
        context::check_device(to_device)?;
        context::check_device(from_device)?;
        let to = (context::primary(to_device), to as u64);
        transfer::copy_peer(to, (context::primary(from_device), from as u64), size, stream)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemsetD32Async(
    to: hipDeviceptr_t,
    value: c_int,
    count: usize,
    stream: hipStream_t,
) -> hipError_t {
    call("hipMemsetD32Async", || transfer::fill(to as u64, &value.to_ne_bytes(), count, stream))
}
