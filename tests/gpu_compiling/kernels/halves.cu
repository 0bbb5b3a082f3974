#include <cuda_bf16.h>
#include <cuda_fp16.h>

extern "C" __global__ void narrow(__nv_bfloat16 *out, const __half *in, __half scale) {
    *out = __float2bfloat16(__half2float(*in * scale));
}
