// Every class of parameter. It is valid as CUDA and as HIP.

struct Wide {
    float a;
    double b;
    char c;
};

struct Pair {
    int a, b;
};

extern "C" __global__ void types(float *out, const float *__restrict__ in, float a, int n,
                                 long offset, double d, Wide wide, bool flag, short h, Pair pair,
                                 float4 v) {
    const int i = threadIdx.x;
    if (i < n && flag) {
        out[i + offset] = in[i] * a + d + wide.b + h + pair.b + v.x;
    }
}

extern "C" __global__ void nothing() {}

namespace ns {
__global__ void mangled(float *out) { *out = 1; }
} // namespace ns
