//! The calls that CUDA and HIP have in common.
//!
//! Every function returns a plain `u32`: a newer driver may know codes that we do not.

use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::error::{Result, error};
use crate::os::library::Library;

pub type Handle = *mut c_void;

/// The flags and codes that the two vendors number alike.
pub mod shared {
    pub const STREAM_NON_BLOCKING: u32 = 1;
    pub const STREAM_PER_THREAD: u64 = 2;
    pub const CAPTURE_RELAXED: u32 = 2;
    pub const EVENT_BLOCKING_SYNC: u32 = 1;
    pub const EVENT_DISABLE_TIMING: u32 = 2;
    /// For allocating and for registering: pinned for every device, and mapped for kernels.
    pub const HOST_PORTABLE_AND_MAPPED: u32 = 3;
    pub const FUNCTION_MAX_THREADS: i32 = 0;
    pub const FUNCTION_SHARED_BYTES: i32 = 1;
    pub const POINTER_DEVICE_ORDINAL: u32 = 9;
    pub const ACCESS_READ: u32 = 1;
    pub const ACCESS_READ_WRITE: u32 = 3;
    pub const INVALID_VALUE: u32 = 1;
    pub const NOT_READY: u32 = 600;
    pub const PEER_ACCESS_ALREADY_ENABLED: u32 = 704;
    pub const ALREADY_REGISTERED: u32 = 712;
}

/// One function of a driver, with its name for errors.
#[derive(Clone, Copy)]
pub struct Function<F> {
    pub name: &'static str,
    pub call: F,
}

impl<F: Copy> Function<F> {
    /// # Safety
    /// `F` is the type of the function `name`.
    pub unsafe fn find(library: &Library, name: &'static str) -> Result<Self> {
        // SAFETY: the caller vouches for the type.
        let symbol = unsafe { library.get::<F>(name) };
        let missing =
            |_| error!(Unavailable, "the driver has no function {name}; install a newer one");
        symbol.map(|call| Self { name, call }).map_err(missing)
    }
}

/// Declares a table of functions, each under one name for every vendor that uses the table.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($field:ident [$($name:literal),+] ($($param:ty),*);)* }) => {
        $(#[$doc])*
        pub struct $table {
            $(pub $field: $crate::backend::gpu::api::Function<unsafe extern "C" fn($($param),*) -> u32>,)*
        }

        impl $table {
            /// `vendor` picks among each function's names.
            ///
            /// # Safety
            /// `library` is that vendor's driver.
            pub unsafe fn find(library: &$crate::os::library::Library, vendor: usize) -> $crate::error::Result<Self> {
                // SAFETY: a test holds these types to the vendors' headers.
                unsafe { Ok(Self { $($field: $crate::backend::gpu::api::Function::find(library, [$($name),+][vendor])?,)* }) }
            }

            /// Each function's name, and the sizes of its parameters.
            #[cfg(test)]
            pub fn declared(vendor: usize) -> Vec<(&'static str, Vec<usize>)> {
                vec![$(([$($name),+][vendor], vec![$(size_of::<$param>()),*]),)*]
            }
        }
    };
}
pub(in crate::backend) use functions;

/// Makes a call, and gives its code. The caller answers for its arguments.
macro_rules! attempt {
    ($vendor:expr, $function:expr $(, $argument:expr)* $(,)?) => {{
        let code = ($function.call)($($argument),*);
        if code != 0 && code != $crate::backend::gpu::api::shared::NOT_READY {
            $crate::backend::gpu::vendor::Vendor::forget_failure($vendor);
        }
        code
    }};
}
pub(in crate::backend) use attempt;

/// As [`attempt`], but turns the code into a result.
macro_rules! call {
    ($vendor:expr, $function:expr $(, $argument:expr)* $(,)?) => {
        match $crate::backend::gpu::api::attempt!($vendor, $function $(, $argument)*) {
            0 => Ok(()),
            code => Err($crate::backend::gpu::status::failure($vendor, $function.name, code)),
        }
    };
}
pub(in crate::backend) use call;

pub const CUDA: usize = 0;
pub const HIP: usize = 1;

functions! {
    /// What any driver must have.
    Api {
        init ["cuInit", "hipInit"] (c_uint);
        device_count ["cuDeviceGetCount", "hipGetDeviceCount"] (*mut c_int);
        device_name ["cuDeviceGetName", "hipDeviceGetName"] (*mut c_char, c_int, c_int);
        total_memory ["cuDeviceTotalMem_v2", "hipDeviceTotalMem"] (*mut usize, c_int);
        can_access_peer ["cuDeviceCanAccessPeer", "hipDeviceCanAccessPeer"] (*mut c_int, c_int, c_int);
        allocate ["cuMemAlloc_v2", "hipMalloc"] (*mut u64, usize);
        free ["cuMemFree_v2", "hipFree"] (u64);
        address_range ["cuMemGetAddressRange_v2", "hipMemGetAddressRange"] (*mut u64, *mut usize, u64);
        pointer_attribute ["cuPointerGetAttribute", "hipPointerGetAttribute"] (*mut c_void, c_uint, u64);
        host_allocate ["cuMemHostAlloc", "hipHostMalloc"] (*mut *mut u8, usize, c_uint);
        host_free ["cuMemFreeHost", "hipHostFree"] (*mut u8);
        host_register ["cuMemHostRegister_v2", "hipHostRegister"] (*mut u8, usize, c_uint);
        host_unregister ["cuMemHostUnregister", "hipHostUnregister"] (*mut u8);
        host_address ["cuMemHostGetDevicePointer_v2", "hipHostGetDevicePointer"] (*mut u64, *mut u8, c_uint);
        upload ["cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"] (u64, *const u8, usize, Handle);
        download ["cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"] (*mut u8, u64, usize, Handle);
        copy ["cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync"] (u64, u64, usize, Handle);
        fill_8 ["cuMemsetD8Async", "hipMemsetD8Async"] (u64, u8, usize, Handle);
        fill_16 ["cuMemsetD16Async", "hipMemsetD16Async"] (u64, u16, usize, Handle);
        fill_32 ["cuMemsetD32Async", "hipMemsetD32Async"] (u64, u32, usize, Handle);
        device_sync ["cuCtxSynchronize", "hipDeviceSynchronize"] ();
        stream_create ["cuStreamCreate", "hipStreamCreateWithFlags"] (*mut Handle, c_uint);
        stream_destroy ["cuStreamDestroy_v2", "hipStreamDestroy"] (Handle);
        stream_sync ["cuStreamSynchronize", "hipStreamSynchronize"] (Handle);
        stream_wait ["cuStreamWaitEvent", "hipStreamWaitEvent"] (Handle, Handle, c_uint);
        swap_capture_mode ["cuThreadExchangeStreamCaptureMode", "hipThreadExchangeStreamCaptureMode"] (*mut c_uint);
        event_create ["cuEventCreate", "hipEventCreateWithFlags"] (*mut Handle, c_uint);
        event_destroy ["cuEventDestroy_v2", "hipEventDestroy"] (Handle);
        event_record ["cuEventRecord", "hipEventRecord"] (Handle, Handle);
        event_query ["cuEventQuery", "hipEventQuery"] (Handle);
        event_sync ["cuEventSynchronize", "hipEventSynchronize"] (Handle);
        event_elapsed ["cuEventElapsedTime", "hipEventElapsedTime"] (*mut f32, Handle, Handle);
        module_load ["cuModuleLoadDataEx", "hipModuleLoadDataEx"] (*mut Handle, *const u8, c_uint, *mut c_uint, *mut *mut c_void);
        module_unload ["cuModuleUnload", "hipModuleUnload"] (Handle);
        module_function ["cuModuleGetFunction", "hipModuleGetFunction"] (*mut Handle, Handle, *const c_char);
        function_attribute ["cuFuncGetAttribute", "hipFuncGetAttribute"] (*mut c_int, c_int, Handle);
        launch ["cuLaunchKernel", "hipModuleLaunchKernel"] (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
    }
}

functions! {
    /// Without these, a graph is replayed launch by launch.
    GraphApi {
        create ["cuGraphCreate", "hipGraphCreate"] (*mut Handle, c_uint);
        destroy ["cuGraphDestroy", "hipGraphDestroy"] (Handle);
        add_kernel ["cuGraphAddKernelNode", "hipGraphAddKernelNode"] (*mut Handle, Handle, *const Handle, usize, *const c_void);
        instantiate ["cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"] (*mut Handle, Handle, u64);
        update_kernel ["cuGraphExecKernelNodeSetParams", "hipGraphExecKernelNodeSetParams"] (Handle, Handle, *const c_void);
        launch ["cuGraphLaunch", "hipGraphLaunch"] (Handle, Handle);
        destroy_executable ["cuGraphExecDestroy", "hipGraphExecDestroy"] (Handle);
    }
}

/// The text before the first NUL of a buffer that a driver has filled.
pub fn text(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default())
        .trim()
        .into()
}
