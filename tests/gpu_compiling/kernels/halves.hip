#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

extern "C" __global__ void wave(__half *out, const float *in) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = __float2half(sinf(in[i]));
}
