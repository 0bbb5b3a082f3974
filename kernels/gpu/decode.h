/* Decodes the quantised types. A *run* is 16 consecutive elements, which in every type come from
   one chunk of low bits and share a scale. */
#include "blocks.h"
#include "floats.h"

/* Element i is scale * (signed byte i of `integers`) + offset. */
typedef struct {
    uint4 integers;
    float scale, offset;
} Run;

/* Each decoder takes the index of the only quad that its caller will use, or WHOLE_RUN. */
enum { WHOLE_RUN = -1 };

INLINE uint4 load_bits(Row block, int chunk, int quad) {
    if (quad == WHOLE_RUN)
        return load_chunk(block, chunk);
    return (uint4)(as_uint(vload2(quad, chunk_address(block, chunk))));
}

/* Returns `count` bits of each byte, starting at bit `first`. */
INLINE uint4 byte_fields(uint4 bytes, int first, int count) {
    return bytes >> (uint)first & 0x01010101u * ((1u << count) - 1);
}

INLINE float load_scale(Row block, int word) {
    return vload_half(0, (global const half *)word_address(block, word));
}

INLINE Run decode_q8_0(Row block, int index, int quad) {
    Run run = {load_bits(block, index, quad), load_scale(block, 0), 0};
    return run;
}

INLINE Run decode_q4_0_or_q5_0(Row block, int index, int quad) {
    float scale = load_scale(block, 0);
    Run run = {byte_fields(load_bits(block, 0, quad), 4 * index, 4), scale, -8 * scale};
    if (block.type == TGK_Q5_0) {
        uint4 fifths = (uint4)(*word_address(block, 1 + index)) >> (uint4)(0, 4, 8, 12) & 15u;
        /* The product moves bit i to bit 4 of byte i. */
        run.integers |= fifths * 0x02040810u & 0x10101010u;
        run.offset = -16 * scale;
    }
    return run;
}

/* The first chunk has two F16 factors, then a 6-bit scale and minimum for each pair of runs. */
INLINE Run decode_q4_k_or_q5_k(Row block, int index, int quad) {
    int pair = index >> 1, second = index & 1, first_chunk = block.type == TGK_Q5_K ? 3 : 1;
    uint4 header = load_chunk(block, 0), bytes = header >> (uint)(8 * (pair & 3));
    uint scale = pair < 4 ? bytes.y & 63 : (bytes.w & 15) | (bytes.y >> 2 & 48);
    uint minimum = pair < 4 ? bytes.z & 63 : (bytes.w >> 4 & 15) | (bytes.z >> 2 & 48);
    uint4 low = load_bits(block, first_chunk + (pair & 6) + second, quad);
    global const half *factors = (global const half *)chunk_address(block, 0);
    Run run = {byte_fields(low, 4 * (pair & 1), 4), vload_half(0, factors) * scale,
               -vload_half(1, factors) * minimum};
    if (block.type == TGK_Q5_K)
        run.integers |= byte_fields(load_bits(block, 1 + second, quad), pair, 1) << 4;
    return run;
}

/* Eight chunks of low bits, four of high bits, one of signed scales, and an F16 factor. */
INLINE Run decode_q6_k(Row block, int index, int quad) {
    int side = index >> 3, pair = index >> 1 & 3;
    uint4 low = byte_fields(load_bits(block, 4 * side + (index & 3), quad), 4 * (pair >> 1), 4);
    uint4 high = byte_fields(load_bits(block, 8 + 2 * side + (index & 1), quad), 2 * pair, 2);
    char scale = ((global const char *)chunk_address(block, 12))[index];
    /* Subtracts 32 from each byte, with no borrow from the next. */
    uint4 integers = ((low | high << 4) + 0x60606060u) ^ 0x80808080u;
    Run run = {integers, load_scale(block, 104) * scale, 0};
    return run;
}

INLINE Run load_run(Row row, Index run, int quad) {
    bool is_long = TGK_BLOCK_LENGTH(row.type) == 256;
    Row block = from_block(row, run >> (is_long ? 4 : 1));
    int index = (int)run & (is_long ? 15 : 1);
    if (row.type == TGK_Q8_0)
        return decode_q8_0(block, index, quad);
    if (row.type == TGK_Q6_K)
        return decode_q6_k(block, index, quad);
    return is_long ? decode_q4_k_or_q5_k(block, index, quad)
                   : decode_q4_0_or_q5_0(block, index, quad);
}

/* Reads a quad of a row of any type. Elements from `length` on are zeros. */
INLINE float4 load_quad(Row row, Index quad, Index length) {
    if (!TGK_IS_QUANTISED(row.type))
        return load_float_quad(row.type, row.start, quad, length);
    if (4 * quad >= length)
        return 0;
    int i = (int)quad & 3;
    Run run = load_run(row, quad >> 2, i);
    uint2 two = i < 2 ? run.integers.lo : run.integers.hi;
    return convert_float4(as_char4(i & 1 ? two.y : two.x)) * run.scale + run.offset;
}
