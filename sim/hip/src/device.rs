//! HIP's functions for initialisation, error names and devices.

use std::ffi::{CStr, c_char, c_int, c_uint};

use tgrt_sim_machine::abi::{Out, check_flags, write_text};
use tgrt_sim_machine::launch::MAX_GRID;
use tgrt_sim_machine::module::MAX_THREADS;
use tgrt_sim_machine::settings::SETTINGS;
use tgrt_sim_machine::status::{self, Description, INVALID_VALUE, Result, SUCCESS};
use tgrt_sim_machine::{Vendor, calls, context, refuse};

use crate::code_object::ARCHITECTURE;
use crate::types::*;
use crate::{LAST_ERROR, call};

const NAME: &str = "HIP stand-in gfx1100 (simulated)";
/// 6.3.42134, as major × 10⁷ + minor × 10⁵ + patch.
const VERSION: c_int = 60_342_134;
const COMPUTE_CAPABILITY_MAJOR: u32 = 11;
const WARP_SIZE: u32 = 32;
const MULTIPROCESSORS: u32 = 4;

#[unsafe(no_mangle)]
unsafe extern "C" fn tgrt_sim_calls(function: *const c_char) -> u64 {
    // SAFETY: the caller passes a C string.
    unsafe { calls::count(function) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipInit(flags: c_uint) -> hipError_t {
    call("hipInit", || check_flags(flags, 0))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipRuntimeGetVersion(version: Out<c_int>) -> hipError_t {
    call("hipRuntimeGetVersion", || version.put(VERSION))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGetLastError() -> hipError_t {
    LAST_ERROR.replace(SUCCESS)
}

fn describe(error: hipError_t, pick: fn(&Description) -> &'static CStr) -> *const c_char {
    let description = status::ALL.iter().find(|it| it.code == error && !it.hip.is_empty());
    description.map_or(c"hipErrorUnknown", pick).as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGetErrorName(error: hipError_t) -> *const c_char {
    describe(error, |it| it.hip)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGetErrorString(error: hipError_t) -> *const c_char {
    describe(error, |it| it.text)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGetDeviceCount(count: Out<c_int>) -> hipError_t {
    call("hipGetDeviceCount", || count.put(context::DEVICES))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGetDevice(device: Out<c_int>) -> hipError_t {
    let current = context::device_of_primary(context::current());
    if SETTINGS.null_driver {
        device.put_optional(current);
        return SUCCESS;
    }
    call("hipGetDevice", || device.put(current))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipSetDevice(device: c_int) -> hipError_t {
    if SETTINGS.null_driver {
        context::bind(context::primary(device & 1));
        return SUCCESS;
    }
    call("hipSetDevice", || {
        context::check_device(device)?;
        context::set_current(context::primary(device))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDeviceGetName(
    name: *mut c_char,
    capacity: c_int,
    device: hipDevice_t,
) -> hipError_t {
    call("hipDeviceGetName", || {
        context::check_device(device)?;
        // SAFETY: the caller gives the buffer's capacity.
        unsafe { write_text(NAME, name, capacity) }.map(drop)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDeviceTotalMem(bytes: Out<usize>, device: hipDevice_t) -> hipError_t {
    call("hipDeviceTotalMem", || {
        context::check_device(device)?;
        bytes.put(SETTINGS.memory)
    })
}

fn device_attribute(attribute: hipDeviceAttribute_t) -> Result<u32> {
    Ok(match attribute {
        hipDeviceAttributeMaxThreadsPerBlock => MAX_THREADS,
        hipDeviceAttributeMaxBlockDimX => Vendor::Hip.max_block()[0],
        hipDeviceAttributeMaxBlockDimY => Vendor::Hip.max_block()[1],
        hipDeviceAttributeMaxBlockDimZ => Vendor::Hip.max_block()[2],
        hipDeviceAttributeMaxGridDimX => MAX_GRID[0],
        hipDeviceAttributeMaxGridDimY => MAX_GRID[1],
        hipDeviceAttributeMaxGridDimZ => MAX_GRID[2],
        hipDeviceAttributeMaxSharedMemoryPerBlock => Vendor::Hip.shared_limit(),
        hipDeviceAttributeWarpSize => WARP_SIZE,
        hipDeviceAttributeMultiprocessorCount => MULTIPROCESSORS,
        hipDeviceAttributeComputeCapabilityMajor => COMPUTE_CAPABILITY_MAJOR,
        hipDeviceAttributeCanMapHostMemory => 1,
        hipDeviceAttributeComputeCapabilityMinor
        | hipDeviceAttributeIntegrated
        | hipDeviceAttributeCanUseStreamWaitValue => 0,
        _ => return Err(refuse(INVALID_VALUE, format!("attribute {attribute} is not simulated"))),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDeviceGetAttribute(
    value: Out<c_int>,
    attribute: hipDeviceAttribute_t,
    device: c_int,
) -> hipError_t {
    call("hipDeviceGetAttribute", || {
        context::check_device(device)?;
        value.put(device_attribute(attribute)? as c_int)
    })
}

fn padded(text: &str) -> [c_char; 256] {
    std::array::from_fn(|index| text.as_bytes().get(index).map_or(0, |&byte| byte as c_char))
}

/// Fills in either layout, since their fields have the same names.
macro_rules! properties {
    ($layout:ty) => {{
        // SAFETY: the struct holds only integers.
        let mut properties: $layout = unsafe { std::mem::zeroed() };
        properties.name = padded(NAME);
        properties.gcnArchName = padded(ARCHITECTURE);
        properties.totalGlobalMem = SETTINGS.memory;
        properties.sharedMemPerBlock = Vendor::Hip.shared_limit() as usize;
        properties.warpSize = WARP_SIZE as c_int;
        properties.maxThreadsPerBlock = MAX_THREADS as c_int;
        properties.maxThreadsDim = Vendor::Hip.max_block().map(|size| size as c_int);
        properties.maxGridSize = MAX_GRID.map(|size| size as c_int);
        properties.major = COMPUTE_CAPABILITY_MAJOR as c_int;
        properties.multiProcessorCount = MULTIPROCESSORS as c_int;
        properties
    }};
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGetDeviceProperties(
    properties: Out<hipDeviceProp_t>,
    device: c_int,
) -> hipError_t {
    call("hipGetDeviceProperties", || {
        context::check_device(device)?;
        properties.put(properties!(hipDeviceProp_t))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGetDevicePropertiesR0600(
    properties: Out<hipDeviceProp_tR0600>,
    device: c_int,
) -> hipError_t {
    call("hipGetDevicePropertiesR0600", || {
        context::check_device(device)?;
        properties.put(properties!(hipDeviceProp_tR0600))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDeviceCanAccessPeer(
    can_access: Out<c_int>,
    device: c_int,
    peer: c_int,
) -> hipError_t {
    call("hipDeviceCanAccessPeer", || {
        can_access.put(context::can_access_peer(device, peer)?.into())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint) -> hipError_t {
    call("hipDeviceEnablePeerAccess", || {
        check_flags(flags, 0)?;
        context::check_device(peer)?;
        context::enable_peer_access(context::primary(peer))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDeviceSynchronize() -> hipError_t {
    call("hipDeviceSynchronize", context::synchronize)
}
