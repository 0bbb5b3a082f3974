// What only CUDA and HIP have. It is valid as both.

#ifdef __HIPCC_RTC__
#include <hip/hip_fp16.h>
#else
#include <cuda_fp16.h>
#endif

struct alignas(32) Tile {
    float values[8];
};

extern "C" __global__ void vectors(const float4 *__restrict__ in, Tile *tiles, __half2 *pairs,
                                   __half *halves, __half h, float2 by_value, size_t address) {
    tiles->values[0] = in->x + by_value.x;
    pairs->x = *halves = h;
    *(int *)address = 7;
}

namespace ops {
template <class T, class N> __global__ void fill(T *out, N count, T value) {
    for (N i = 0; i < count; i++)
        out[i] = value;
}
template __global__ void fill<double, unsigned>(double *, unsigned, double);
} // namespace ops
