// What the random kernels of differential_kernels.py share.
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define NOINLINE __attribute__((noinline))

// Devices may differ in a NaN's bits and in the sign of fmin's zero, so neither is ever observed.
#define TIDY(T)                                                                                    \
    __attribute__((overloadable)) T tidy(T x) { return x < 0 || x > 0 ? x : (T)0; }
TIDY(float)
TIDY(float2)
TIDY(float3)
TIDY(float4)
TIDY(float8)
TIDY(float16)
TIDY(double)
TIDY(double2)
TIDY(double3)
TIDY(double4)
TIDY(double8)
TIDY(double16)

typedef struct {
    uchar tag;
    short parts[3];
    ulong wide;
    float2 pair;
} Record;

typedef union {
    ulong longs[2];
    uint ints[4];
    ushort shorts[8];
    uchar bytes[16];
} Overlay;

constant short TABLE[8] = {3, -1, 400, 1, -5000, 9, 26, 0};

NOINLINE uint churn(uint x, uchar turns) {
    for (int i = 0; i < turns % 4; i++)
        x = x * 5 + (x >> 3);
    return x;
}

NOINLINE float4 turn(float4 x, char by) { return by < 0 ? x.yzwx : x + (float)by; }

NOINLINE Record retag(Record record, uint x) {
    record.tag += x;
    record.parts[x % 3] = x >> 2;
    return record;
}

NOINLINE void scatter(private uint *cells, uint count, uint x) { cells[x % count] += x; }

NOINLINE void record_call(global uint *total, uint x) { atomic_add(total, x); }

void add_by_exchange(volatile global uint *total, uint x) {
    uint seen = 0, expected;
    do {
        expected = seen;
        seen = atomic_cmpxchg(total, expected, expected + x);
    } while (seen != expected);
}

NOINLINE uint pass_on(local uint *cells, uint x, uint lid, uint size) {
    barrier(CLK_LOCAL_MEM_FENCE);
    cells[lid] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    return cells[(lid + 1) % size];
}
