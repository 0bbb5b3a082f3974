// Has a kernel for each optional type that the device supports.
__kernel void always(void) {}
#ifdef cl_khr_fp16
__kernel void has_cl_khr_fp16(void) {}
#endif
#ifdef cl_khr_fp64
__kernel void has_cl_khr_fp64(void) {}
#endif
