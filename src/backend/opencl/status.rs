//! Turns OpenCL's result codes into errors.

use opencl3::error_codes::*;

use crate::error::{Error, ErrorKind, Result};

pub trait OrFail<T> {
    /// Turns a code into an error that names the `call` that returned it.
    fn or_fail(self, call: &str) -> Result<T>;
}

impl<T> OrFail<T> for Result<T, i32> {
    #[inline]
    fn or_fail(self, call: &str) -> Result<T> {
        self.map_err(|code| failure(call, code))
    }
}

/// Turns an error into `None`, for a query that a driver need not support. Running out of memory
/// stays an error, because it says nothing about what the driver supports.
pub fn optional<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

#[cold]
fn failure(call: &str, code: i32) -> Error {
    // These calls report the failure of earlier work on the device, whatever their code.
    let is_wait = matches!(call, "clFinish" | "clWaitForEvents" | "a command");
    let kind = match code {
        _ if is_wait => ErrorKind::DeviceFault,
        CL_MEM_OBJECT_ALLOCATION_FAILURE
        | CL_OUT_OF_RESOURCES
        | CL_OUT_OF_HOST_MEMORY
        | CL_INVALID_BUFFER_SIZE => ErrorKind::OutOfMemory,
        CL_DEVICE_NOT_AVAILABLE | CL_COMPILER_NOT_AVAILABLE | DLOPEN_FUNCTION_NOT_AVAILABLE => {
            ErrorKind::Unavailable
        }
        CL_IMAGE_FORMAT_NOT_SUPPORTED | CL_INVALID_BINARY | CL_INVALID_OPERATION => {
            ErrorKind::Unsupported
        }
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => ErrorKind::DeviceFault,
        CL_MISALIGNED_SUB_BUFFER_OFFSET | CL_INVALID_PROPERTY..=CL_INVALID_VALUE => {
            ErrorKind::InvalidArgument
        }
        _ => ErrorKind::Internal,
    };
    Error::new(kind, format_args!("{call} failed with {} ({code})", error_text(code)))
}

/// Converts the result of a call that bypasses opencl3's wrappers. `None` means a missing symbol.
pub fn outcome(code: Option<i32>) -> Result<(), i32> {
    match code.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
        CL_SUCCESS => Ok(()),
        code => Err(code),
    }
}
