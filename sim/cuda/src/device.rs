//! CUDA's functions for initialisation, error names, devices and contexts.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use tgrt_sim_machine::abi::{Out, check_flags, write_text};
use tgrt_sim_machine::calls::{self, call};
use tgrt_sim_machine::launch::MAX_GRID;
use tgrt_sim_machine::module::MAX_THREADS;
use tgrt_sim_machine::settings::SETTINGS;
use tgrt_sim_machine::status::{self, Description, INVALID_VALUE, Result, SUCCESS};
use tgrt_sim_machine::{Vendor, context, initialize, refuse};

use crate::image::ARCHITECTURE;
use crate::types::*;

#[unsafe(no_mangle)]
unsafe extern "C" fn tgrt_sim_calls(function: *const c_char) -> u64 {
    // SAFETY: the caller passes a C string.
    unsafe { calls::count(function) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuInit(flags: c_uint) -> CUresult {
    call("cuInit", || check_flags(flags, 0).map(|()| initialize(Vendor::Cuda)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDriverGetVersion(version: Out<c_int>) -> CUresult {
    call("cuDriverGetVersion", || version.put(SETTINGS.cuda_version))
}

/// NVRTC calls this on any driver that it finds, to use the driver's cache. It crashes if the
/// symbol is missing.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetExportTable(table: Out<*const c_void>, _id: *const CUuuid) -> CUresult {
    call("cuGetExportTable", || table.put(ptr::null()).and(Err(INVALID_VALUE)))
}

/// Stores the text that `pick` selects from the status's description. For an unknown status, stores
/// null and fails.
fn describe(
    error: CUresult,
    out: Out<*const c_char>,
    pick: fn(&Description) -> &'static CStr,
) -> Result {
    let description = status::ALL.iter().find(|it| it.code == error && !it.cuda.is_empty());
    out.put(description.map_or(ptr::null(), |it| pick(it).as_ptr()))?;
    description.map(drop).ok_or(INVALID_VALUE)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorName(error: CUresult, name: Out<*const c_char>) -> CUresult {
    call("cuGetErrorName", || describe(error, name, |it| it.cuda))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(error: CUresult, text: Out<*const c_char>) -> CUresult {
    call("cuGetErrorString", || describe(error, text, |it| it.text))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetCount(count: Out<c_int>) -> CUresult {
    call("cuDeviceGetCount", || {
        context::check_initialized()?;
        count.put(context::DEVICES)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGet(device: Out<CUdevice>, ordinal: c_int) -> CUresult {
    call("cuDeviceGet", || {
        context::check_device(ordinal)?;
        device.put(ordinal)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(
    name: *mut c_char,
    capacity: c_int,
    device: CUdevice,
) -> CUresult {
    call("cuDeviceGetName", || {
        context::check_device(device)?;
        // SAFETY: the caller gives the buffer's capacity.
        unsafe { write_text("CUDA stand-in sm_90 (simulated)", name, capacity) }.map(drop)
    })
}

fn device_attribute(attribute: CUdevice_attribute) -> Result<u32> {
    Ok(match attribute {
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_THREADS,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => Vendor::Cuda.max_block()[0],
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => Vendor::Cuda.max_block()[1],
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => Vendor::Cuda.max_block()[2],
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_GRID[0],
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => MAX_GRID[1],
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => MAX_GRID[2],
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => Vendor::Cuda.shared_limit(),
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => Vendor::Cuda.opt_in_shared_limit(),
        CU_DEVICE_ATTRIBUTE_WARP_SIZE => 32,
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => 4,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => ARCHITECTURE / 10,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => ARCHITECTURE % 10,
        CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
        | CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
        | CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED
        | CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED => 1,
        CU_DEVICE_ATTRIBUTE_INTEGRATED
        | CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS
        | CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM
        | CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS => 0,
        _ => return Err(refuse(INVALID_VALUE, format!("attribute {attribute} is not simulated"))),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetAttribute(
    value: Out<c_int>,
    attribute: CUdevice_attribute,
    device: CUdevice,
) -> CUresult {
    call("cuDeviceGetAttribute", || {
        context::check_device(device)?;
        value.put(device_attribute(attribute)? as c_int)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: CUdevice) -> CUresult {
    call("cuDeviceTotalMem_v2", || {
        context::check_device(device)?;
        bytes.put(SETTINGS.memory)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDevicePrimaryCtxRetain(
    primary: Out<CUcontext>,
    device: CUdevice,
) -> CUresult {
    call("cuDevicePrimaryCtxRetain", || primary.put(context::retain(device)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDevicePrimaryCtxRelease_v2(device: CUdevice) -> CUresult {
    call("cuDevicePrimaryCtxRelease_v2", || context::release(device))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuCtxCreate_v2(
    created: Out<CUcontext>,
    flags: c_uint,
    device: CUdevice,
) -> CUresult {
    call("cuCtxCreate_v2", || {
        check_flags(flags, CU_CTX_SCHED_MASK)?;
        created.put(context::create(device)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuCtxDestroy_v2(created: CUcontext) -> CUresult {
    call("cuCtxDestroy_v2", || context::destroy(created))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuCtxGetCurrent(current: Out<CUcontext>) -> CUresult {
    if SETTINGS.null_driver {
        current.put_optional(context::current());
        return SUCCESS;
    }
    call("cuCtxGetCurrent", || {
        context::check_initialized()?;
        current.put(context::current())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuCtxSetCurrent(current: CUcontext) -> CUresult {
    if SETTINGS.null_driver {
        context::bind(current);
        return SUCCESS;
    }
    call("cuCtxSetCurrent", || context::set_current(current))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceCanAccessPeer(
    can_access: Out<c_int>,
    device: CUdevice,
    peer: CUdevice,
) -> CUresult {
    call("cuDeviceCanAccessPeer", || can_access.put(context::can_access_peer(device, peer)?.into()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint) -> CUresult {
    call("cuCtxEnablePeerAccess", || {
        check_flags(flags, 0)?;
        context::enable_peer_access(peer)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDevicePrimaryCtxGetState(
    device: CUdevice,
    flags: Out<c_uint>,
    is_active: Out<c_int>,
) -> CUresult {
    call("cuDevicePrimaryCtxGetState", || {
        is_active.put(context::is_active(device)?.into())?;
        flags.put(0)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuCtxSynchronize() -> CUresult {
    call("cuCtxSynchronize", context::synchronize)
}
