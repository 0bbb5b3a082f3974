//! Classifies and describes the HIP runtime's result codes.

use super::api::{CONSTANTS, Hip};
use crate::backend::gpu::api::Status;
use crate::backend::gpu::call::join_description;
use crate::backend::gpu::vendor::VendorStatus;
use crate::error::ErrorKind;

/// Each code's name in AMD's header, its value and its kind. Any other code is `Internal`. After a
/// `DeviceFault` the device cannot be used again.
pub const CODES: &[(&str, u32, ErrorKind)] = &[
    ("hipErrorInvalidValue", 1, ErrorKind::InvalidArgument),
    ("hipErrorOutOfMemory", 2, ErrorKind::OutOfMemory),
    ("hipErrorNotInitialized", 3, ErrorKind::Unavailable),
    ("hipErrorDeinitialized", 4, ErrorKind::Unavailable),
    ("hipErrorInvalidConfiguration", 9, ErrorKind::InvalidArgument),
    ("hipErrorInsufficientDriver", 35, ErrorKind::Unavailable),
    ("hipErrorNoDevice", 100, ErrorKind::Unavailable),
    ("hipErrorInvalidDevice", 101, ErrorKind::Unavailable),
    ("hipErrorInvalidImage", 200, ErrorKind::Unsupported),
    ("hipErrorNoBinaryForGpu", 209, ErrorKind::Unsupported),
    ("hipErrorECCNotCorrectable", 214, ErrorKind::DeviceFault),
    ("hipErrorInvalidKernelFile", 218, ErrorKind::Compile),
    ("hipErrorInvalidSource", 300, ErrorKind::Compile),
    ("hipErrorSharedObjectSymbolNotFound", 302, ErrorKind::Compile),
    ("hipErrorSharedObjectInitFailed", 303, ErrorKind::Compile),
    ("hipErrorInvalidHandle", 400, ErrorKind::InvalidArgument),
    ("hipErrorNotFound", 500, ErrorKind::NotFound),
    ("hipErrorIllegalAddress", 700, ErrorKind::DeviceFault),
    ("hipErrorLaunchOutOfResources", 701, ErrorKind::InvalidArgument),
    ("hipErrorLaunchTimeOut", 702, ErrorKind::DeviceFault),
    ("hipErrorContextIsDestroyed", 709, ErrorKind::Unavailable),
    ("hipErrorAssert", 710, ErrorKind::DeviceFault),
    ("hipErrorHostMemoryAlreadyRegistered", 712, ErrorKind::Unsupported),
    ("hipErrorLaunchFailure", 719, ErrorKind::DeviceFault),
    ("hipErrorNotSupported", 801, ErrorKind::Unsupported),
    ("hipErrorStreamCaptureUnsupported", 900, ErrorKind::Unsupported),
    ("hipErrorStreamCaptureInvalidated", 901, ErrorKind::Unsupported),
    ("hipErrorStreamCaptureMerge", 902, ErrorKind::Unsupported),
    ("hipErrorStreamCaptureUnmatched", 903, ErrorKind::Unsupported),
    ("hipErrorStreamCaptureUnjoined", 904, ErrorKind::Unsupported),
    ("hipErrorStreamCaptureIsolation", 905, ErrorKind::Unsupported),
    ("hipErrorStreamCaptureImplicit", 906, ErrorKind::Unsupported),
    ("hipErrorCapturedEvent", 907, ErrorKind::Unsupported),
    ("hipErrorStreamCaptureWrongThread", 908, ErrorKind::Unsupported),
];

impl VendorStatus for Hip {
    fn error_kind(&self, status: Status) -> ErrorKind {
        let known = CODES.iter().find(|&&(_, code, _)| code == status.0);
        known.map_or(ErrorKind::Internal, |&(.., kind)| kind)
    }

    fn describe(&self, status: Status) -> Option<String> {
        let (name, text) = (self.api.error_name.call, self.api.error_text.call);
        // SAFETY: both functions return a static string for any code.
        unsafe { join_description(name(status), text(status)) }
    }

    /// From ROCm 7 on, a thread's last error stays until it is read. PyTorch reads it after each
    /// launch, and would report our failure as its own. "Not ready" is never recorded as an error.
    fn clear_last_error(&self, status: Status) {
        if status != CONSTANTS.not_ready {
            // SAFETY: the call takes no arguments.
            unsafe { (self.api.take_last_error.call)() };
        }
    }
}
