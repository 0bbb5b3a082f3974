//! The types and constants that CUDA and HIP define identically, under different names.
//!
//! `checks/c/abi/cuda.hpp` and `hip.hpp` give each item its vendor's name, so that the header test
//! can check it against both headers. Fields that start with an underscore are ignored.

#![allow(missing_docs)]

use std::ffi::{c_int, c_uint};

use crate::abi::Handle;

pub type StreamHandle = Handle;
pub type EventHandle = Handle;
pub type ModuleHandle = Handle;
pub type FunctionHandle = Handle;
pub type GraphHandle = Handle;
pub type NodeHandle = Handle;
pub type ExecutableHandle = Handle;
pub type AllocationHandle = Handle;
pub type CaptureMode = c_uint;
pub type FunctionAttribute = c_uint;
pub type GranularityOption = c_uint;

pub const FUNCTION_MAX_THREADS: c_uint = 0;
pub const FUNCTION_STATIC_SHARED: c_uint = 1;
pub const FUNCTION_MAX_DYNAMIC_SHARED: c_uint = 8;
pub const LOCATION_DEVICE: c_uint = 1;
pub const ALLOCATION_PINNED: c_uint = 1;

#[repr(C)]
pub struct Location {
    pub r#type: c_uint,
    pub id: c_int,
}

/// HIP has this layout from ROCm 6 on.
#[repr(C)]
pub struct AllocationProperties {
    pub r#type: c_uint,
    _handle_types: c_uint,
    pub location: Location,
    _rest: [u64; 2],
}

#[repr(C)]
pub struct AccessGrant {
    pub location: Location,
    pub flags: c_uint,
}
