/* Multiplies quantised weights by a rounded input, one slice of 32 elements at a time.

   A rounded row is a signed byte for each element, and then a float2 for each slice: its scale, and
   the sum of its rounded elements. Rows are aligned to 16 bytes.

   Macros: TYPE and PACKED, for the weights. */
#include "decode.h"

typedef struct {
    uint4 low, high; /* the first and second runs' integers */
    float4 factors;  /* the two runs' scales, and their common offset */
} WeightSlice;

typedef struct {
    uint4 low, high;
    float2 factors;
} InputSlice;

INLINE WeightSlice load_weight_slice(Row row, Index slice) {
    Run low = load_run(row, 2 * slice, WHOLE_RUN), high = load_run(row, 2 * slice + 1, WHOLE_RUN);
    WeightSlice weights = {low.integers, high.integers,
                           (float4)(low.scale, high.scale, low.offset, 0)};
    return weights;
}

INLINE InputSlice load_input_slice(global const uchar *row, Index slice, Index length) {
    global const uint4 *runs = (global const uint4 *)row + 2 * slice;
    InputSlice in = {runs[0], runs[1], ((global const float2 *)(row + length))[slice]};
    return in;
}

#ifdef __opencl_c_integer_dot_product_input_4x8bit_packed
INLINE int dot_bytes(uint4 a, uint4 b) {
    return dot_4x8packed_ss_int(a.x, b.x) + dot_4x8packed_ss_int(a.y, b.y) +
           dot_4x8packed_ss_int(a.z, b.z) + dot_4x8packed_ss_int(a.w, b.w);
}
#else
INLINE int dot_bytes(uint4 a, uint4 b) {
    /* An input's bytes are at least -127, so the sum of two products fits in 16 bits. */
    short16 products = convert_short16(as_char16(a)) * convert_short16(as_char16(b));
    int8 pairs = convert_int8(products.lo + products.hi);
    int4 quads = pairs.lo + pairs.hi;
    return quads.x + quads.y + quads.z + quads.w;
}
#endif

INLINE float add_slice_product(float sum, WeightSlice weights, InputSlice in) {
    int low = dot_bytes(weights.low, in.low), high = dot_bytes(weights.high, in.high);
    if (TYPE == TGK_Q6_K)
        return sum + (weights.factors.x * low + weights.factors.y * high) * in.factors.x;
    sum += weights.factors.x * in.factors.x * (low + high);
    return TYPE == TGK_Q8_0 ? sum : sum + weights.factors.z * in.factors.y;
}
