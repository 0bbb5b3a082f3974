// What the header test needs after hip_runtime_api.h.

#if HIP_VERSION_MAJOR < 6
#define LACKS_hipDeviceProp_tR0600
#define LACKS_hipMemAllocationProp
#define LACKS_hipGetDevicePropertiesR0600
#else
#error "the test expects ROCm 5's header, where hipDeviceProp_t is the old layout"
#endif
