//! Classifies and describes the CUDA driver's result codes.

use std::ptr;

use cudarc::driver::sys::CUresult::{self, *};

use super::api::Cuda;
use crate::backend::gpu::api::Status;
use crate::backend::gpu::call::join_description;
use crate::backend::gpu::vendor::VendorStatus;
use crate::error::ErrorKind;

/// Each row gives an inclusive range of codes, and their error kind.
#[rustfmt::skip]
const RANGES: &[(CUresult, CUresult, ErrorKind)] = &[
    (CUDA_ERROR_NOT_INITIALIZED, CUDA_ERROR_DEINITIALIZED, ErrorKind::Unavailable),
    (CUDA_ERROR_NO_DEVICE, CUDA_ERROR_DEVICE_NOT_LICENSED, ErrorKind::Unavailable),
    (CUDA_ERROR_SYSTEM_NOT_READY, CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED, ErrorKind::Unavailable),
    (CUDA_ERROR_JIT_COMPILER_NOT_FOUND, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, ErrorKind::Unsupported),
    (CUDA_ERROR_NOT_PERMITTED, CUDA_ERROR_NOT_SUPPORTED, ErrorKind::Unsupported),
    (CUDA_ERROR_CDP_NOT_SUPPORTED, CUDA_ERROR_CDP_VERSION_MISMATCH, ErrorKind::Unsupported),
    (CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, ErrorKind::Unsupported),
    (CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, ErrorKind::Compile),
    (CUDA_ERROR_HARDWARE_STACK_ERROR, CUDA_ERROR_LAUNCH_FAILED, ErrorKind::DeviceFault),
];

/// The codes outside those ranges. After a `DeviceFault` the context cannot be used again.
const CODES: &[(u32, ErrorKind)] = &[
    (CUDA_ERROR_INVALID_VALUE as _, ErrorKind::InvalidArgument),
    (CUDA_ERROR_INVALID_HANDLE as _, ErrorKind::InvalidArgument),
    (CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES as _, ErrorKind::InvalidArgument),
    (CUDA_ERROR_INVALID_CLUSTER_SIZE as _, ErrorKind::InvalidArgument),
    (CUDA_ERROR_OUT_OF_MEMORY as _, ErrorKind::OutOfMemory),
    (CUDA_ERROR_STUB_LIBRARY as _, ErrorKind::Unavailable),
    (CUDA_ERROR_DEVICE_UNAVAILABLE as _, ErrorKind::Unavailable),
    (CUDA_ERROR_CONTEXT_IS_DESTROYED as _, ErrorKind::Unavailable),
    (CUDA_ERROR_INVALID_IMAGE as _, ErrorKind::Unsupported),
    (CUDA_ERROR_NO_BINARY_FOR_GPU as _, ErrorKind::Unsupported),
    (CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED as _, ErrorKind::Unsupported),
    (CUDA_ERROR_INVALID_PTX as _, ErrorKind::Compile),
    (CUDA_ERROR_INVALID_SOURCE as _, ErrorKind::Compile),
    (CUDA_ERROR_NOT_FOUND as _, ErrorKind::NotFound),
    (CUDA_ERROR_ECC_UNCORRECTABLE as _, ErrorKind::DeviceFault),
    (CUDA_ERROR_NVLINK_UNCORRECTABLE as _, ErrorKind::DeviceFault),
    (CUDA_ERROR_ILLEGAL_ADDRESS as _, ErrorKind::DeviceFault),
    (CUDA_ERROR_LAUNCH_TIMEOUT as _, ErrorKind::DeviceFault),
    (CUDA_ERROR_ASSERT as _, ErrorKind::DeviceFault),
    (CUDA_ERROR_MPS_CLIENT_TERMINATED as _, ErrorKind::DeviceFault),
    (CUDA_ERROR_EXTERNAL_DEVICE as _, ErrorKind::DeviceFault),
    // We build against cudarc's bindings for CUDA 12.0, which predate these.
    (36, ErrorKind::Unavailable), // CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER
    (225, ErrorKind::Unsupported), // CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC
    (226, ErrorKind::DeviceFault), // CUDA_ERROR_CONTAINED
    (721, ErrorKind::DeviceFault), // CUDA_ERROR_TENSOR_MEMORY_LEAK
];

impl VendorStatus for Cuda {
    fn error_kind(&self, Status(code): Status) -> ErrorKind {
        let ranges = RANGES.iter().map(|&(first, last, kind)| (first as u32..=last as u32, kind));
        let mut known = ranges.chain(CODES.iter().map(|&(code, kind)| (code..=code, kind)));
        known.find(|(codes, _)| codes.contains(&code)).map_or(ErrorKind::Internal, |(_, kind)| kind)
    }

    fn describe(&self, status: Status) -> Option<String> {
        let (mut name, mut text) = (ptr::null(), ptr::null());
        // SAFETY: the driver leaves each pointer null, or sets it to a static string.
        unsafe {
            (self.error_name.call)(status, &mut name);
            (self.error_text.call)(status, &mut text);
            join_description(name, text)
        }
    }
}
