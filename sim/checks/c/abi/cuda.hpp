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
