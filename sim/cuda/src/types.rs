//! The types and constants of `cuda.h`. A test checks this file's items against the real header.
//! They do not come from cudarc, as libtgrt's do, so that the stand-in checks libtgrt
//! independently.

use std::ffi::{c_int, c_uint, c_void};

use tgrt_sim_machine::abi::Handle;

// Enumerations are integers, so that no value from a caller or a setting is undefined behaviour.
pub type CUresult = c_uint;
pub type CUdevice_attribute = c_uint;
pub type CUfunction_attribute = c_uint;
pub type CUjit_option = c_uint;
pub type CUpointer_attribute = c_uint;
pub type CUdevice = c_int;
pub type CUdeviceptr = u64;
pub type CUuuid = [u8; 16];
pub type CUcontext = Handle;
pub type CUstream = Handle;
pub type CUevent = Handle;
pub type CUmodule = Handle;
pub type CUfunction = Handle;

#[repr(C)]
pub struct CUDA_KERNEL_NODE_PARAMS_v1 {
    pub func: CUfunction,
    pub gridDimX: c_uint,
    pub gridDimY: c_uint,
    pub gridDimZ: c_uint,
    pub blockDimX: c_uint,
    pub blockDimY: c_uint,
    pub blockDimZ: c_uint,
    pub sharedMemBytes: c_uint,
    pub kernelParams: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

pub const CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: c_uint = 1;
pub const CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: c_uint = 2;
pub const CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: c_uint = 3;
pub const CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: c_uint = 4;
pub const CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: c_uint = 5;
pub const CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: c_uint = 6;
pub const CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: c_uint = 7;
pub const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: c_uint = 8;
pub const CU_DEVICE_ATTRIBUTE_WARP_SIZE: c_uint = 10;
pub const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: c_uint = 16;
pub const CU_DEVICE_ATTRIBUTE_INTEGRATED: c_uint = 18;
pub const CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY: c_uint = 19;
pub const CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: c_uint = 41;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_uint = 75;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_uint = 76;
pub const CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS: c_uint = 88;
pub const CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM: c_uint = 91;
pub const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_uint = 97;
pub const CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED: c_uint = 99;
pub const CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED: c_uint = 113;
pub const CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS: c_uint = 122;

pub const CU_POINTER_ATTRIBUTE_DEVICE_POINTER: c_uint = 3;
pub const CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: c_uint = 9;
pub const CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: c_uint = 11;
pub const CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: c_uint = 16;

pub const CU_JIT_INFO_LOG_BUFFER: c_uint = 3;
pub const CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: c_uint = 4;
pub const CU_JIT_ERROR_LOG_BUFFER: c_uint = 5;
pub const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_uint = 6;

pub const CU_CTX_SCHED_MASK: c_uint = 7;
pub const CU_MEMHOSTALLOC_PORTABLE: c_uint = 1;
pub const CU_MEMHOSTALLOC_DEVICEMAP: c_uint = 2;
pub const CU_MEMHOSTREGISTER_PORTABLE: c_uint = 1;
pub const CU_MEMHOSTREGISTER_DEVICEMAP: c_uint = 2;
pub const CU_MEMHOSTREGISTER_READ_ONLY: c_uint = 8;
pub const CU_STREAM_NON_BLOCKING: c_uint = 1;
pub const CU_EVENT_BLOCKING_SYNC: c_uint = 1;
pub const CU_EVENT_DISABLE_TIMING: c_uint = 2;
