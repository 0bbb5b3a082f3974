//! The types and constants of `hip_runtime_api.h`. A test compiles this file's items against the
//! real header. Fields that start with an underscore stand for runs of fields that stay zero.

use std::ffi::{c_char, c_int, c_uint, c_void};

use tgrt_sim_machine::abi::Handle;

// Enumerations are integers, so that no value from a caller or a setting is undefined behaviour.
pub type hipError_t = c_uint;
pub type hipDeviceAttribute_t = c_uint;
pub type hipJitOption = c_uint;
pub type hipPointer_attribute = c_uint;
pub type hipDevice_t = c_int;
pub type hipDeviceptr_t = *mut c_void;
pub type hipStream_t = Handle;
pub type hipEvent_t = Handle;
pub type hipModule_t = Handle;
pub type hipFunction_t = Handle;
pub type dim3 = [u32; 3];

#[repr(C)]
pub struct hipKernelNodeParams {
    pub blockDim: dim3,
    pub extra: *mut *mut c_void,
    pub func: hipFunction_t,
    pub gridDim: dim3,
    pub kernelParams: *mut *mut c_void,
    pub sharedMemBytes: c_uint,
}

/// The layout of ROCm 5, which later versions keep behind the unversioned symbol.
#[repr(C)]
pub struct hipDeviceProp_t {
    pub name: [c_char; 256],
    pub totalGlobalMem: usize,
    pub sharedMemPerBlock: usize,
    _registers: [u8; 4],
    pub warpSize: c_int,
    pub maxThreadsPerBlock: c_int,
    pub maxThreadsDim: [c_int; 3],
    pub maxGridSize: [c_int; 3],
    _clocks: [u8; 20],
    pub major: c_int,
    pub minor: c_int,
    pub multiProcessorCount: c_int,
    _features: [u8; 56],
    pub gcnArchName: [c_char; 256],
    _rest: [u8; 140],
}

/// The layout of ROCm 6 and 7.
#[repr(C)]
pub struct hipDeviceProp_tR0600 {
    pub name: [c_char; 256],
    _identity: [u8; 28],
    pub totalGlobalMem: usize,
    pub sharedMemPerBlock: usize,
    _registers: [u8; 4],
    pub warpSize: c_int,
    _pitch: [u8; 8],
    pub maxThreadsPerBlock: c_int,
    pub maxThreadsDim: [c_int; 3],
    pub maxGridSize: [c_int; 3],
    _clocks: [u8; 12],
    pub major: c_int,
    pub minor: c_int,
    _textures: [u8; 20],
    pub multiProcessorCount: c_int,
    _features: [u8; 768],
    pub gcnArchName: [c_char; 256],
    _rest: [u8; 56],
}

pub const hipDeviceAttributeCanMapHostMemory: c_uint = 3;
pub const hipDeviceAttributeIntegrated: c_uint = 16;
pub const hipDeviceAttributeComputeCapabilityMajor: c_uint = 23;
pub const hipDeviceAttributeMaxBlockDimX: c_uint = 26;
pub const hipDeviceAttributeMaxBlockDimY: c_uint = 27;
pub const hipDeviceAttributeMaxBlockDimZ: c_uint = 28;
pub const hipDeviceAttributeMaxGridDimX: c_uint = 29;
pub const hipDeviceAttributeMaxGridDimY: c_uint = 30;
pub const hipDeviceAttributeMaxGridDimZ: c_uint = 31;
pub const hipDeviceAttributeMaxThreadsPerBlock: c_uint = 56;
pub const hipDeviceAttributeComputeCapabilityMinor: c_uint = 61;
pub const hipDeviceAttributeMultiprocessorCount: c_uint = 63;
pub const hipDeviceAttributeMaxSharedMemoryPerBlock: c_uint = 74;
pub const hipDeviceAttributeWarpSize: c_uint = 87;
pub const hipDeviceAttributeCanUseStreamWaitValue: c_uint = 10013;

pub const HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL: c_uint = 9;

pub const hipHostMallocPortable: c_uint = 1;
pub const hipHostMallocMapped: c_uint = 2;
pub const hipHostMallocCoherent: c_uint = 0x40000000;
pub const hipHostRegisterPortable: c_uint = 1;
pub const hipHostRegisterMapped: c_uint = 2;
pub const hipStreamNonBlocking: c_uint = 1;
pub const hipEventBlockingSync: c_uint = 1;
pub const hipEventDisableTiming: c_uint = 2;
pub const hipEventReleaseToSystem: c_uint = 0x80000000;
