/* Reads and writes rows of F32, F16 and BF16, without cl_khr_fp16. I32 moves as the bits of F32. */
#include "task.h"

INLINE float load_float(int type, global const uchar *row, Index i) {
    if (type == TGK_F16)
        return vload_half(i, (global const half *)row);
    if (type == TGK_BF16)
        return as_float((uint)((global const ushort *)row)[i] << 16);
    return ((global const float *)row)[i];
}

/* Rounds to nearest, with ties to even. A NaN stays a NaN. */
INLINE ushort to_bf16(float x) {
    uint bits = as_uint(x);
    return isnan(x) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE void store_float(int type, global uchar *row, Index i, float x) {
    if (type == TGK_F16)
        vstore_half_rte(x, i, (global half *)row);
    else if (type == TGK_BF16)
        ((global ushort *)row)[i] = to_bf16(x);
    else
        ((global float *)row)[i] = x;
}

/* A *quad* is four consecutive elements, which one instruction can load from an aligned row. */
INLINE bool has_aligned_quads(int type, global const uchar *row) {
    return (size_t)row % (4 * TGK_BLOCK_BYTES(type)) == 0;
}

INLINE float4 load_aligned_quad(int type, global const uchar *row, Index quad) {
    if (type == TGK_F16)
        return vloada_half4(quad, (global const half *)row);
    if (type == TGK_BF16)
        return as_float4(convert_uint4(((global const ushort4 *)row)[quad]) << 16);
    return ((global const float4 *)row)[quad];
}

/* Elements from `length` on are zeros. */
INLINE float4 load_float_quad(int type, global const uchar *row, Index quad, Index length) {
    Index i = 4 * quad;
    if (i + 4 <= length && has_aligned_quads(type, row))
        return load_aligned_quad(type, row, quad);
    return (float4)(i < length ? load_float(type, row, i) : 0,
                    i + 1 < length ? load_float(type, row, i + 1) : 0,
                    i + 2 < length ? load_float(type, row, i + 2) : 0,
                    i + 3 < length ? load_float(type, row, i + 3) : 0);
}

/* Elements from `length` on are not written. */
INLINE void store_float_quad(int type, global uchar *row, Index quad, Index length, float4 x) {
    Index i = 4 * quad;
    if (i < length)
        store_float(type, row, i, x.x);
    if (i + 1 < length)
        store_float(type, row, i + 1, x.y);
    if (i + 2 < length)
        store_float(type, row, i + 2, x.z);
    if (i + 3 < length)
        store_float(type, row, i + 3, x.w);
}

/* Four fused multiply-adds, where sum + dot(a, b) would take five instructions. */
INLINE float add_dot(float sum, float4 a, float4 b) {
    return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

INLINE float largest_of(float4 x) { return fmax(fmax(x.x, x.y), fmax(x.z, x.w)); }
INLINE float sum_of(float4 x) { return (x.x + x.y) + (x.z + x.w); }
