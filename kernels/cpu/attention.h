/* The arguments of both attention kernels, and which keys a query sees.

   Macros: KEY_TYPE, VALUE_TYPE, KEY_SIZE and VALUE_SIZE. */
#pragma once

#include "blocks.h"
#include "rows.h"
#include "scoring.h"

typedef struct {
    char *out;
    const char *queries, *keys, *values, *mask;
    Layout out_layout, query_layout, key_layout, value_layout, mask_layout;
    Index key_count;
    const float *sinks;
    float scale, max_bias, softcap;
    Index causal;
} Attention;

/* The parameters that launch_attention passes first. */
#define ATTENTION_PARAMETERS                                                                       \
    char *out, Layout out_layout, const char *queries, Layout query_layout, const char *keys,      \
        Layout key_layout, const char *values, Layout value_layout, const char *mask,              \
        Layout mask_layout, Index key_count, Index mask_stride1, Index mask_stride2,               \
        Index mask_stride3, const float *sinks, float scale, float max_bias, float softcap,        \
        Index causal

#define ATTENTION_ARGUMENTS(a)                                                                     \
    mask_layout.stride[1] = mask_stride1;                                                          \
    mask_layout.stride[2] = mask_stride2;                                                          \
    mask_layout.stride[3] = mask_stride3;                                                          \
    const Attention a = {                                                                          \
        out,          queries,     keys,      values, mask,  out_layout, query_layout, key_layout, \
        value_layout, mask_layout, key_count, sinks,  scale, max_bias,   softcap,      causal}

/* The keys that a query may see lie from `begin` to `end`. The mask is 0 up to `unmasked_end`. */
typedef struct {
    const uint16_t *mask;
    Index begin, unmasked_end, end;
} Visible;

INLINE bool sixteen_equal(const uint16_t *halves, uint16_t value) {
    uint64_t fours[4], difference = 0;
    COPY(fours, halves, sizeof fours);
    UNROLL for (int i = 0; i < 4; i++) { difference |= fours[i] ^ value * 0x0001000100010001u; }
    return difference == 0;
}

/* These count how many of `count` halves equal `value`, from the start or from the end. */
INLINE Index leading(const uint16_t *halves, Index count, uint16_t value) {
    Index i = 0;
    while (i + 16 <= count && sixteen_equal(halves + i, value))
        i += 16;
    while (i < count && halves[i] == value)
        i++;
    return i;
}

INLINE Index trailing(const uint16_t *halves, Index count, uint16_t value) {
    Index i = count;
    while (i >= 16 && sixteen_equal(halves + i - 16, value))
        i -= 16;
    while (i > 0 && halves[i - 1] == value)
        i--;
    return count - i;
}

/* `query` is a row of the queries. `previous` is returned if it is for the same row of the mask. */
INLINE Visible visible_keys(const Attention *a, Row query, Visible previous) {
    const uint16_t hidden = 0xfc00; /* -infinity */
    Index end = a->key_count;
    if (a->causal)
        end = larger(0, end - (a->query_layout.shape[1] - 1 - query.i1));
    if (!a->mask)
        return (Visible){0, 0, end, end};
    const uint16_t *mask = (const uint16_t *)(a->mask + repeated_offset_of(&a->mask_layout, query));
    if (mask == previous.mask && !a->causal)
        return previous;
    end -= trailing(mask, end, hidden);
    const Index begin = leading(mask, end, hidden);
    return (Visible){mask, begin, begin + leading(mask + begin, end - begin, 0), end};
}

INLINE Floats apply_softcap(const Attention *a, Floats scores) {
    return a->softcap == 0 ? scores : a->softcap * hyperbolic_tangent(scores / a->softcap);
}

/* Converts `count` keys and their values to F32, into rows of the given strides. */
INLINE void read_keys(const Attention *a, float *keys, Index key_stride, float *values,
                      Index value_stride, Index first, Index count, Index head, Index batch) {
    batch /= a->query_layout.shape[3] / a->key_layout.shape[3];
    for (Index i = 0; i < count; i++) {
        read_row(KEY_TYPE, keys + i * key_stride,
                 a->keys + ROW_OFFSET(a->key_layout, first + i, head, batch), KEY_SIZE);
        read_row(VALUE_TYPE, values + i * value_stride,
                 a->values + ROW_OFFSET(a->value_layout, first + i, head, batch), VALUE_SIZE);
    }
}
