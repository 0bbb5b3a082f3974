// Kernels that test how arguments and grids reach a GPU or the DSP.

typedef struct {
    char x, y, z;
} Three;

typedef struct {
    int only;
} One;

kernel void arguments(char a, global double *out, ushort b, Three c, float d, One e, long f,
                      char2 g, double h, float3 i, double16 j, int at) {
    double all[] = {a, b, c.x, c.z, d, e.only, f, g.y, h, i.z, j.s0, j.sf};
    for (int n = 0; n < 12; n++) {
        out[n] = all[n + at];
    }
}

constant int squares[] = {0, 1, 4, 9};
// To the compiler this is only text, though it reads like IR.
constant char text[] = "addrspace(4) %1";

kernel void look_up(global int *out, constant int *given, global char *copy) {
    size_t i = get_global_id(0);
    constant int *table = i % 2 ? given : squares;
    out[i] = table[i % 4];
    copy[i] = text[i];
}

// Each item fills its share of all three, and reads what the item opposite wrote.
kernel void locals(global uint *out, local uchar *bytes, local uint *words, uint count) {
    local uchar fixed[5];
    uint i = get_local_id(0), size = get_local_size(0);
    bytes[i] = i + 1;
    fixed[i] = i + 2;
    for (uint at = i; at < count; at += size) {
        words[at] = at;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    uint misalignment = (size_t)bytes % 128 + (size_t)words % 128;
    out[i] = bytes[4 - i] + 10 * fixed[4 - i] + 100 * words[count - 1 - i] + misalignment;
}

kernel __attribute__((reqd_work_group_size(4, 3, 1))) void required(global uint *out) {
    out[get_global_id(1) * get_global_size(0) + get_global_id(0)] =
        100 * get_group_id(0) + 10 * get_local_size(1) + get_local_id(0);
}

kernel __attribute__((reqd_work_group_size(64, 64, 1))) void oversized(global uint *out) {}

kernel void divide(global float *x, global float *y, global double *z) {
    size_t i = get_global_id(0);
    z[i] = (double)x[i] / y[i];
    x[i] = x[i] / y[i];
    y[i] = __builtin_sqrtf(y[i]);
}

kernel void rotations(global ulong *out, ulong x, int first) {
    int i = get_global_id(0), count = first + i;
    out[3 * i] = rotate((uint)x, (uint)count);
    out[3 * i + 1] = rotate(x, (ulong)count);
    out[3 * i + 2] = as_ulong(rotate(as_uint2(x), (uint2)(count, -count)));
}

kernel void choose(global float *out, float a, float b) {
    out[0] = a > b ? b : a;
    out[1] = a < b ? b : a;
    out[2] = a < b || a > b;
}
