// The kernels' macros for CUDA and HIP. prelude_c.h and prelude_opencl.h say what each means.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define GLOBAL
#define GROUP_PARAMETERS
#define ALONG_0(ids) ids.x
#define ALONG_1(ids) ids.y
#define ALONG_2(ids) ids.z
#define GROUP(axis) ((u32)ALONG_##axis(blockIdx))
#define ITEM(axis) ((u32)ALONG_##axis(threadIdx))
#define ITEMS(axis) ((u32)ALONG_##axis(blockDim))
#define SHARED __shared__
#define BARRIER() __syncthreads()
