// The kernels' macros for OpenCL C. prelude_c.h says what each means.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#else
#define NO_DOUBLES
#endif

typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;

#define KERNEL __kernel void
#define GLOBAL __global
#define GROUP_PARAMETERS
#define GROUP(axis) ((u32)get_group_id(axis))
#define ITEM(axis) ((u32)get_local_id(axis))
#define ITEMS(axis) ((u32)get_local_size(axis))

// For kernels with work-items: memory shared within a group, and the barrier that orders its use.
#define SHARED __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
