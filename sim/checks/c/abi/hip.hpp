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
