//! The statuses that the machine returns. A status that exists in both CUDA and HIP has the same
//! number in both.

/// A driver's status code.
pub type Status = u32;

/// The outcome of a driver call.
pub type Result<T = ()> = std::result::Result<T, Status>;

macro_rules! statuses {
    ($($name:ident = $code:literal, $cuda:expr, $hip:expr, $text:literal;)*) => {
        $(#[doc = concat!("The status numbered ", $code, ".")] pub const $name: Status = $code;)*

        /// Every status that a stand-in can name.
        pub const ALL: &[Description] =
            &[$(Description { code: $code, cuda: $cuda, hip: $hip, text: $text }),*];
    };
}

/// A status's names and description.
pub struct Description {
    /// Its number.
    pub code: Status,
    /// Its name in CUDA, or empty if CUDA has no such status.
    pub cuda: &'static std::ffi::CStr,
    /// Its name in HIP, or empty if HIP has no such status.
    pub hip: &'static std::ffi::CStr,
    /// Its meaning.
    pub text: &'static std::ffi::CStr,
}

statuses! {
    SUCCESS = 0, c"CUDA_SUCCESS", c"hipSuccess", c"no error";
    INVALID_VALUE = 1, c"CUDA_ERROR_INVALID_VALUE", c"hipErrorInvalidValue", c"invalid argument";
    OUT_OF_MEMORY = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"hipErrorOutOfMemory", c"out of memory";
    NOT_INITIALIZED = 3, c"CUDA_ERROR_NOT_INITIALIZED", c"hipErrorNotInitialized",
        c"initialization error";
    DEINITIALIZED = 4, c"CUDA_ERROR_DEINITIALIZED", c"hipErrorDeinitialized",
        c"driver shutting down";
    INVALID_CONFIGURATION = 9, c"", c"hipErrorInvalidConfiguration", c"invalid configuration";
    INVALID_DEVICE_POINTER = 17, c"", c"hipErrorInvalidDevicePointer", c"invalid device pointer";
    NO_DEVICE = 100, c"CUDA_ERROR_NO_DEVICE", c"hipErrorNoDevice", c"no device is detected";
    INVALID_DEVICE = 101, c"CUDA_ERROR_INVALID_DEVICE", c"hipErrorInvalidDevice",
        c"invalid device ordinal";
    INVALID_IMAGE = 200, c"CUDA_ERROR_INVALID_IMAGE", c"hipErrorInvalidImage",
        c"device kernel image is invalid";
    INVALID_CONTEXT = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"hipErrorInvalidContext",
        c"invalid device context";
    NO_BINARY_FOR_GPU = 209, c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"hipErrorNoBinaryForGpu",
        c"no kernel image is available for the device";
    PEER_ACCESS_UNSUPPORTED = 217, c"CUDA_ERROR_PEER_ACCESS_UNSUPPORTED",
        c"hipErrorPeerAccessUnsupported", c"peer access is not supported between these devices";
    INVALID_PTX = 218, c"CUDA_ERROR_INVALID_PTX", c"hipErrorInvalidKernelFile",
        c"the kernel could not be compiled";
    UNSUPPORTED_PTX_VERSION = 222, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", c"",
        c"the PTX was compiled with an unsupported toolchain";
    INVALID_HANDLE = 400, c"CUDA_ERROR_INVALID_HANDLE", c"hipErrorInvalidHandle",
        c"invalid resource handle";
    NOT_FOUND = 500, c"CUDA_ERROR_NOT_FOUND", c"hipErrorNotFound", c"named symbol not found";
    NOT_READY = 600, c"CUDA_ERROR_NOT_READY", c"hipErrorNotReady", c"device not ready";
    ILLEGAL_ADDRESS = 700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"hipErrorIllegalAddress",
        c"an illegal memory access was encountered";
    LAUNCH_OUT_OF_RESOURCES = 701, c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
        c"hipErrorLaunchOutOfResources", c"too many resources requested for launch";
    PEER_ACCESS_ALREADY_ENABLED = 704, c"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED",
        c"hipErrorPeerAccessAlreadyEnabled", c"peer access is already enabled";
    CONTEXT_IS_DESTROYED = 709, c"CUDA_ERROR_CONTEXT_IS_DESTROYED", c"hipErrorContextIsDestroyed",
        c"context is destroyed";
    ASSERT = 710, c"CUDA_ERROR_ASSERT", c"hipErrorAssert", c"device-side assert triggered";
    ALREADY_REGISTERED = 712, c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
        c"hipErrorHostMemoryAlreadyRegistered", c"part of the memory range is already mapped";
    NOT_REGISTERED = 713, c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
        c"hipErrorHostMemoryNotRegistered", c"the pointer is not a registered memory region";
    MISALIGNED_ADDRESS = 716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"", c"misaligned address";
    LAUNCH_FAILED = 719, c"CUDA_ERROR_LAUNCH_FAILED", c"hipErrorLaunchFailure",
        c"unspecified launch failure";
    NOT_SUPPORTED = 801, c"CUDA_ERROR_NOT_SUPPORTED", c"hipErrorNotSupported",
        c"operation not supported";
    CAPTURE_UNSUPPORTED = 900, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
        c"hipErrorStreamCaptureUnsupported", c"operation not permitted when stream is capturing";
    UNKNOWN = 999, c"CUDA_ERROR_UNKNOWN", c"hipErrorUnknown", c"unknown error";
}
