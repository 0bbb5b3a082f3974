// Kernels in plain CUDA C, written for clang with no CUDA headers.

#include <__clang_cuda_builtin_vars.h>

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define CALLED __attribute__((device, noinline))
#define SHARED __attribute__((shared))

typedef unsigned long long u64;
typedef float float4 __attribute__((ext_vector_type(4)));
typedef _Float16 half2 __attribute__((ext_vector_type(2)));

extern "C" DEVICE void __assertfail(const char *, const char *, unsigned, const char *, u64);
extern "C" DEVICE int printf(const char *, ...);

static DEVICE unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL saxpy(float4 *y, const float4 *x, float a, unsigned n) {
    if (item() < n)
        y[item()] += a * x[item()];
}

KERNEL matmul(int *c, const int *a, const int *b, int n) {
    SHARED int left[8][8], right[8][8];
    int x = threadIdx.x, y = threadIdx.y, sum = 0;
    int row = blockIdx.y * 8 + y, column = blockIdx.x * 8 + x;
    for (int start = 0; start < n; start += 8) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 8; k++)
            sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

KERNEL total(int *out, const int *in) {
    extern SHARED int partial[];
    int sum = in[item()];
    for (int step = 16; step > 0; step /= 2)
        sum += __nvvm_shfl_sync_down_i32(~0u, sum, step, 31);
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x < blockDim.x / 32)
        __nvvm_atom_add_gen_i(out, partial[threadIdx.x]);
}

KERNEL wide(u64 *out, const u64 *in) {
    u64 a = in[item()], b = in[item() + 1];
    unsigned __int128 sum = (unsigned __int128)a * b + ((unsigned __int128)b << 64 | a);
    u64 small = (signed char)a * (short)b + (unsigned)a % 1000;
    out[item()] = (u64)(sum >> 61) ^ __builtin_rotateleft64(a, b) ^ __builtin_bswap64(b) ^
                  (long long)a / 7 ^ small;
}

KERNEL narrow(float *out, const float *in) {
    float x = in[item()];
    half2 pair = {(_Float16)x, (_Float16)(x + 1)};
    pair = pair * pair + pair;
    out[item()] = (float)pair.x - (float)pair.y + (float)((__bf16)x * (__bf16)2.0f);
}

struct Record {
    char tag;
    double weight;
    short counts[4];
};

CALLED Record bump(Record record, int index) {
    record.counts[index % 4] += record.tag;
    record.weight *= 2;
    return record;
}

CALLED int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
CALLED int negate(int n) { return -n; }
CALLED void increment(int *anywhere) { ++*anywhere; }

DEVICE int (*functions[2])(int) = {fibonacci, negate};
__attribute__((constant)) int primes[4] = {2, 3, 5, 7};
DEVICE int offsets[2] = {100, 200};
DEVICE int *chosen = &offsets[1];

KERNEL calls(int *out, Record record) {
    SHARED int mine[16];
    int t = threadIdx.x, own = 10;
    Record next = bump(record, t);
    mine[t] = 20;
    out[t] = 30;
    increment(&own);
    increment(&mine[t]);
    increment(&out[t]);
    out[t] += own + mine[t] + next.counts[t % 4] + (int)next.weight + functions[t % 2](t) +
              primes[t % 4] + *chosen;
}

KERNEL asserts(unsigned limit) {
    if (item() >= limit)
        __assertfail("item() < limit", "ordinary.cu", 12, "asserts", 1);
}

KERNEL prints(const char *format) { printf(format, -7, 2.5, "text", 1ull << 40, 'c'); }
