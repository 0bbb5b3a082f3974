// What a twin may use when clang compiles it. __syncthreads is built into clang.

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __align__(bytes) __attribute__((aligned(bytes)))

#include <__clang_cuda_builtin_vars.h>

typedef __SIZE_TYPE__ size_t;

template <class T, class U> __device__ T atomicAdd(T *address, U value) {
    return __atomic_fetch_add(address, (T)value, __ATOMIC_RELAXED);
}
