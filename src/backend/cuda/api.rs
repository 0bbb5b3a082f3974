//! The symbols and constants of NVIDIA's driver API that we use. cudarc supplies every value, and
//! the compiler checks every signature against it.

use std::ffi::{c_char, c_int, c_uint, c_void};

use cudarc::driver::sys::{
    self, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent_flags, CUfunction_attribute,
    CUjit_option, CUpointer_attribute, CUresult, CUstream_flags, CUstreamCaptureMode,
};

use super::bindings::cuda_symbols;
use crate::backend::gpu::api::*;
use crate::error::Result;
use crate::os::library::Library;

/// `CU_STREAM_PER_THREAD`. cudarc has no binding for it, because `cuda.h` defines it as a cast.
const PER_THREAD_STREAM: StreamHandle = StreamHandle(2);

pub const CONSTANTS: Constants = Constants {
    stream_non_blocking: CUstream_flags::CU_STREAM_NON_BLOCKING as _,
    per_thread_stream: PER_THREAD_STREAM,
    capture_relaxed: CaptureMode(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as _),
    event_blocking_sync: CUevent_flags::CU_EVENT_BLOCKING_SYNC as _,
    event_disable_timing: CUevent_flags::CU_EVENT_DISABLE_TIMING as _,
    host_allocate_flags: sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP,
    host_register_flags: sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP,
    host_register_read_only: Some(sys::CU_MEMHOSTREGISTER_READ_ONLY),
    function_max_threads: FunctionAttribute(
        CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK as _,
    ),
    function_static_shared_bytes: FunctionAttribute(
        CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as _,
    ),
    pointer_device: PointerAttribute(CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL as _),
    not_ready: Status(CUresult::CUDA_ERROR_NOT_READY as _),
    peer_access_already_enabled: Status(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED as _),
    host_memory_already_registered: Status(
        CUresult::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED as _,
    ),
};

function_table! {
    /// The functions that only this folder calls. The vendor traits are implemented on it.
    Cuda {
        version(*mut c_int);
        error_name(Status, *mut *const c_char);
        error_text(Status, *mut *const c_char);
        device(*mut CUdevice, c_int);
        device_attribute(*mut c_int, CUdevice_attribute, CUdevice);
        retain_primary(*mut ContextHandle, CUdevice);
        release_primary(CUdevice);
        primary_state(CUdevice, *mut c_uint, *mut c_int);
        get_current(*mut ContextHandle);
        set_current(ContextHandle);
        enable_peer_access(ContextHandle, c_uint);
        stream_context(StreamHandle, *mut ContextHandle);
        pointer_attribute(*mut c_void, CUpointer_attribute, CUdeviceptr);
        peer_copy(CUdeviceptr, ContextHandle, CUdeviceptr, ContextHandle, usize, StreamHandle);
        module_load(*mut ModuleHandle, *const c_void, c_uint, *mut CUjit_option, *mut *mut c_void);
        set_function_attribute(FunctionHandle, CUfunction_attribute, c_int);
    }
}

cuda_symbols! {
    fn find_cuda -> Cuda {
        version: cuDriverGetVersion,
        error_name: cuGetErrorName,
        error_text: cuGetErrorString,
        device: cuDeviceGet,
        device_attribute: cuDeviceGetAttribute,
        retain_primary: cuDevicePrimaryCtxRetain,
        release_primary: cuDevicePrimaryCtxRelease_v2,
        primary_state: cuDevicePrimaryCtxGetState,
        get_current: cuCtxGetCurrent,
        set_current: cuCtxSetCurrent,
        enable_peer_access: cuCtxEnablePeerAccess,
        stream_context: cuStreamGetCtx,
        pointer_attribute: cuPointerGetAttribute,
        peer_copy: cuMemcpyPeerAsync,
        module_load: cuModuleLoadDataEx,
        set_function_attribute: cuFuncSetAttribute,
    }

    fn find_api -> Api {
        init: cuInit,
        device_count: cuDeviceGetCount,
        device_name: cuDeviceGetName,
        total_memory: cuDeviceTotalMem_v2,
        can_access_peer: cuDeviceCanAccessPeer,
        device_sync: cuCtxSynchronize,
        allocate: cuMemAlloc_v2,
        free: cuMemFree_v2,
        address_range: cuMemGetAddressRange_v2,
        pointer_attribute: cuPointerGetAttribute,
        host_allocate: cuMemHostAlloc,
        host_free: cuMemFreeHost,
        host_register: cuMemHostRegister_v2,
        host_unregister: cuMemHostUnregister,
        host_address: cuMemHostGetDevicePointer_v2,
        upload: cuMemcpyHtoDAsync_v2,
        download: cuMemcpyDtoHAsync_v2,
        copy: cuMemcpyDtoDAsync_v2,
        fill_8: cuMemsetD8Async,
        fill_16: cuMemsetD16Async,
        fill_32: cuMemsetD32Async,
        stream_create: cuStreamCreate,
        stream_destroy: cuStreamDestroy_v2,
        stream_sync: cuStreamSynchronize,
        stream_wait: cuStreamWaitEvent,
        swap_capture_mode: cuThreadExchangeStreamCaptureMode,
        event_create: cuEventCreate,
        event_destroy: cuEventDestroy_v2,
        event_record: cuEventRecord,
        event_query: cuEventQuery,
        event_sync: cuEventSynchronize,
        event_elapsed: cuEventElapsedTime,
        module_unload: cuModuleUnload,
        module_function: cuModuleGetFunction,
        function_attribute: cuFuncGetAttribute,
        launch: cuLaunchKernel,
    }

    // Drivers before CUDA 12 lack the `_v2` symbols, which only add fields that we do not use.
    fn find_graph_api -> GraphApi {
        create: cuGraphCreate,
        destroy: cuGraphDestroy,
        add_kernel: cuGraphAddKernelNode_v2 as cuGraphAddKernelNode,
        instantiate: cuGraphInstantiateWithFlags,
        update_kernel: cuGraphExecKernelNodeSetParams_v2 as cuGraphExecKernelNodeSetParams,
        launch: cuGraphLaunch,
        destroy_executable: cuGraphExecDestroy,
    }
}
