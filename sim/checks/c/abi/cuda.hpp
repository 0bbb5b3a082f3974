// What the header test needs after cuda.h.

static_assert(CUDA_VERSION >= 12000, "older headers lack the _v1 structures");

// CUDA's names for the items of machine/src/vendor_types.rs.
constexpr auto FUNCTION_MAX_THREADS = CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
constexpr auto FUNCTION_STATIC_SHARED = CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES;
constexpr auto FUNCTION_MAX_DYNAMIC_SHARED = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
constexpr auto LOCATION_DEVICE = CU_MEM_LOCATION_TYPE_DEVICE;
constexpr auto ALLOCATION_PINNED = CU_MEM_ALLOCATION_TYPE_PINNED;
using Location = CUmemLocation;
using AllocationProperties = CUmemAllocationProp;
using AccessGrant = CUmemAccessDesc;
using StreamHandle = CUstream;
using EventHandle = CUevent;
using ModuleHandle = CUmodule;
using FunctionHandle = CUfunction;
using GraphHandle = CUgraph;
using NodeHandle = CUgraphNode;
using ExecutableHandle = CUgraphExec;
using AllocationHandle = CUmemGenericAllocationHandle;
using CaptureMode = CUstreamCaptureMode;
using FunctionAttribute = CUfunction_attribute;
using GranularityOption = CUmemAllocationGranularity_flags;

// The other types in the signatures of exports/src.
using DeviceAddress = CUdeviceptr;
using NodeParams = CUDA_KERNEL_NODE_PARAMS_v1;
using Status = CUresult;
