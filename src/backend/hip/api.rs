//! The symbols, constants and structs of AMD's HIP runtime that we use, for ROCm 5, 6 and 7.
//!
//! They are declared by hand, and `header_check` compares them with AMD's header.

use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::backend::gpu::api::*;
use crate::error::Result;
use crate::os::library::Library;

pub const CONSTANTS: Constants = Constants {
    stream_non_blocking: 1,
    per_thread_stream: StreamHandle(2),
    capture_relaxed: CaptureMode(2),
    event_blocking_sync: 1,
    event_disable_timing: 2,
    host_allocate_flags: 3,
    host_register_flags: 3,
    // ROCm 5 and 6 ignore the flag that they define for this, and ROCm 7 rejects it.
    host_register_read_only: None,
    function_max_threads: FunctionAttribute(0),
    function_static_shared_bytes: FunctionAttribute(1),
    pointer_device: PointerAttribute(9),
    not_ready: Status(600),
    peer_access_already_enabled: Status(704),
    host_memory_already_registered: Status(712),
};

/// Values of `hipMemAccessFlags`.
pub const ACCESS_READ: u64 = 1;
pub const ACCESS_READ_WRITE: u64 = 3;
/// `hipMemLocationTypeDevice`
pub const LOCATION_DEVICE: c_int = 1;

/// `hipMemLocation`
#[repr(C)]
pub struct Location {
    pub kind: c_int,
    pub id: c_int,
}

/// `hipKernelNodeParams`
#[repr(C)]
pub struct KernelNodeParams {
    pub local: [u32; 3],
    pub extra: *mut *mut c_void,
    pub function: FunctionHandle,
    pub groups: [u32; 3],
    pub params: *mut *mut c_void,
    pub shared_bytes: u32,
}

/// The offsets of the fields that we read in `hipDeviceProp_t`, which ROCm 6 rearranged.
pub struct PropertiesLayout {
    pub shared_bytes: usize,
    /// Seven ints: `maxThreadsPerBlock`, `maxThreadsDim[3]` and `maxGridSize[3]`.
    pub limits: usize,
    pub compute_units: usize,
    pub architecture: usize,
}

pub const ROCM_5: PropertiesLayout =
    PropertiesLayout { shared_bytes: 264, limits: 280, compute_units: 336, architecture: 396 };
const ROCM_6: PropertiesLayout =
    PropertiesLayout { shared_bytes: 296, limits: 320, compute_units: 388, architecture: 1160 };

/// The functions that only this folder calls. The vendor traits are implemented on it.
pub struct Hip {
    pub api: HipApi,
    pub virtual_memory: Option<VirtualMemoryApi>,
    pub get_properties: Function<unsafe extern "C" fn(*mut u64, c_int) -> Status>,
    /// The layout that `get_properties` fills.
    pub layout: PropertiesLayout,
}

impl Hip {
    /// # Safety
    /// `library` is the HIP runtime.
    pub unsafe fn find(library: &Library) -> Result<Self> {
        // SAFETY: both symbols take a pointer to the struct, and a device number.
        unsafe {
            let (get_properties, layout) =
                match Function::find(library, "hipGetDevicePropertiesR0600") {
                    Ok(function) => (function, ROCM_6),
                    Err(_) => (Function::find(library, "hipGetDeviceProperties")?, ROCM_5),
                };
            let virtual_memory = find_virtual_memory_api(library).ok();
            Ok(Self { api: find_hip_api(library)?, virtual_memory, get_properties, layout })
        }
    }
}

function_table! {
    HipApi {
        take_last_error();
        error_name(Status) -> *const c_char;
        error_text(Status) -> *const c_char;
        get_device(*mut c_int);
        set_device(c_int);
        enable_peer_access(c_int, c_uint);
        stream_device(StreamHandle) -> c_int;
        peer_copy(u64, c_int, u64, c_int, usize, StreamHandle);
        module_load(*mut ModuleHandle, *const c_void, c_uint, *mut c_uint, *mut *mut c_void);
    }
}

function_table! {
    /// Optional, because the first releases of ROCm 5 have no virtual memory.
    VirtualMemoryApi {
        get_access(*mut u64, *const Location, u64);
    }
}

/// Defines functions that each fill a table from the runtime library.
macro_rules! hip_symbols {
    ($(fn $find:ident -> $table:ident { $($field:ident: $symbol:ident,)* })*) => {
        $(
            /// # Safety
            /// `library` is the HIP runtime.
            pub unsafe fn $find(library: &Library) -> Result<$table> {
                // SAFETY: `header_check` checks each field's type.
                unsafe { Ok($table { $($field: Function::find(library, stringify!($symbol))?,)* }) }
            }
        )*

        /// Returns each symbol, with the sizes of the result and the parameters that we declare.
        #[cfg(all(test, target_os = "linux"))]
        pub fn declarations() -> Vec<(&'static str, Vec<usize>)> {
            vec![$($((stringify!($symbol), sizes(|table: &$table| table.$field.call)),)*)*]
        }
    };
}

hip_symbols! {
    fn find_hip_api -> HipApi {
        take_last_error: hipGetLastError,
        error_name: hipGetErrorName,
        error_text: hipGetErrorString,
        get_device: hipGetDevice,
        set_device: hipSetDevice,
        enable_peer_access: hipDeviceEnablePeerAccess,
        stream_device: hipGetStreamDeviceId,
        peer_copy: hipMemcpyPeerAsync,
        module_load: hipModuleLoadDataEx,
    }

    fn find_virtual_memory_api -> VirtualMemoryApi {
        get_access: hipMemGetAccess,
    }

    fn find_api -> Api {
        init: hipInit,
        device_count: hipGetDeviceCount,
        device_name: hipDeviceGetName,
        total_memory: hipDeviceTotalMem,
        can_access_peer: hipDeviceCanAccessPeer,
        device_sync: hipDeviceSynchronize,
        allocate: hipMalloc,
        free: hipFree,
        address_range: hipMemGetAddressRange,
        pointer_attribute: hipPointerGetAttribute,
        host_allocate: hipHostMalloc,
        host_free: hipHostFree,
        host_register: hipHostRegister,
        host_unregister: hipHostUnregister,
        host_address: hipHostGetDevicePointer,
        upload: hipMemcpyHtoDAsync,
        download: hipMemcpyDtoHAsync,
        copy: hipMemcpyDtoDAsync,
        fill_8: hipMemsetD8Async,
        fill_16: hipMemsetD16Async,
        fill_32: hipMemsetD32Async,
        stream_create: hipStreamCreateWithFlags,
        stream_destroy: hipStreamDestroy,
        stream_sync: hipStreamSynchronize,
        stream_wait: hipStreamWaitEvent,
        swap_capture_mode: hipThreadExchangeStreamCaptureMode,
        event_create: hipEventCreateWithFlags,
        event_destroy: hipEventDestroy,
        event_record: hipEventRecord,
        event_query: hipEventQuery,
        event_sync: hipEventSynchronize,
        event_elapsed: hipEventElapsedTime,
        module_unload: hipModuleUnload,
        module_function: hipModuleGetFunction,
        function_attribute: hipFuncGetAttribute,
        launch: hipModuleLaunchKernel,
    }

    fn find_graph_api -> GraphApi {
        create: hipGraphCreate,
        destroy: hipGraphDestroy,
        add_kernel: hipGraphAddKernelNode,
        instantiate: hipGraphInstantiateWithFlags,
        update_kernel: hipGraphExecKernelNodeSetParams,
        launch: hipGraphLaunch,
        destroy_executable: hipGraphExecDestroy,
    }
}

/// A function pointer type.
#[cfg(all(test, target_os = "linux"))]
trait Signature {
    /// Returns the size of the result, then of each parameter.
    fn sizes() -> Vec<usize>;
}

/// Implements [`Signature`] for functions with the given number of parameters, or fewer.
#[cfg(all(test, target_os = "linux"))]
macro_rules! signatures {
    ($($first:ident $($rest:ident)*)?) => {
        impl<R, $($first, $($rest),*)?> Signature
            for unsafe extern "C" fn($($first, $($rest),*)?) -> R
        {
            fn sizes() -> Vec<usize> {
                vec![size_of::<R>(), $(size_of::<$first>(), $(size_of::<$rest>()),*)?]
            }
        }
        $(signatures!($($rest)*);)?
    };
}

#[cfg(all(test, target_os = "linux"))]
signatures!(A B C D E F G H I J K);

#[cfg(all(test, target_os = "linux"))]
fn sizes<Table, F: Signature>(_field: fn(&Table) -> F) -> Vec<usize> {
    F::sizes()
}
