//! Pinning, copying and filling memory.

use std::ffi::{c_uint, c_void};

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::vendor_types::*;
use tgrt_sim_machine::{memory, transfer};

use crate::DeviceAddress;

exports! {
    fn cuMemHostUnregister | hipHostUnregister(host: *mut c_void) {
        memory::unregister(host as usize)
    }

    fn cuMemHostGetDevicePointer_v2 | hipHostGetDevicePointer(
        address: Out<DeviceAddress>,
        host: *mut c_void,
        flags: c_uint,
    ) {
        check_flags(flags, 0)?;
        address.put(memory::device_address(host as usize)? as DeviceAddress)
    }

    fn cuMemcpyDtoHAsync_v2 | hipMemcpyDtoHAsync(
        to: *mut c_void,
        from: DeviceAddress,
        size: usize,
        stream: StreamHandle,
    ) {
        // SAFETY: the caller keeps the host memory valid for the copy.
        unsafe { transfer::download(to.cast(), from as u64, size, stream) }
    }

    fn cuMemcpyDtoDAsync_v2 | hipMemcpyDtoDAsync(
        to: DeviceAddress,
        from: DeviceAddress,
        size: usize,
        stream: StreamHandle,
    ) {
        transfer::copy(to as u64, from as u64, size, stream)
    }

    fn cuMemsetD8Async | hipMemsetD8Async(
        to: DeviceAddress,
        value: u8,
        count: usize,
        stream: StreamHandle,
    ) {
        transfer::fill(to as u64, &[value], count, stream)
    }

    fn cuMemsetD16Async | hipMemsetD16Async(
        to: DeviceAddress,
        value: u16,
        count: usize,
        stream: StreamHandle,
    ) {
        transfer::fill(to as u64, &value.to_ne_bytes(), count, stream)
    }
}
