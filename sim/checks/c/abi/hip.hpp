// What the header test needs after hip_runtime_api.h.

#if HIP_VERSION_MAJOR < 6
#define LACKS_hipDeviceProp_tR0600
#define LACKS_AllocationProperties
#define LACKS_hipGetDevicePropertiesR0600
#else
#error "the test expects ROCm 5's header, where hipDeviceProp_t is the old layout"
#endif

// HIP's names for the items of machine/src/vendor_types.rs.
constexpr auto FUNCTION_MAX_THREADS = HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
constexpr auto FUNCTION_STATIC_SHARED = HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES;
constexpr auto FUNCTION_MAX_DYNAMIC_SHARED = HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
constexpr auto LOCATION_DEVICE = hipMemLocationTypeDevice;
constexpr auto ALLOCATION_PINNED = hipMemAllocationTypePinned;
using Location = hipMemLocation;
using AllocationProperties = hipMemAllocationProp;
using AccessGrant = hipMemAccessDesc;
using StreamHandle = hipStream_t;
using EventHandle = hipEvent_t;
using ModuleHandle = hipModule_t;
using FunctionHandle = hipFunction_t;
using GraphHandle = hipGraph_t;
using NodeHandle = hipGraphNode_t;
using ExecutableHandle = hipGraphExec_t;
using AllocationHandle = hipMemGenericAllocationHandle_t;
using CaptureMode = hipStreamCaptureMode;
using FunctionAttribute = hipFunction_attribute;
using GranularityOption = hipMemAllocationGranularity_flags;

// The other types in the signatures of exports/src.
using DeviceAddress = hipDeviceptr_t;
using NodeParams = hipKernelNodeParams;
using Status = hipError_t;
