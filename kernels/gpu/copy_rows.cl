/* tgk_copy_rows. A work-item writes one quad, or one block if OUT_TYPE is quantised.

   Macros: OUT_TYPE, IN_TYPE, and PACKED for the input. */
#include "decode.h"
#include "encode.h"

INLINE Index load_index(INPUT(indices), int type, Place place) {
    global const uchar *at =
        ROW(indices, wrap(place.i2, indices.shape[1]), wrap(place.i3, indices.shape[2]), 0) +
        place.i1 * indices.stride[0];
    return type == TGK_I64 ? *(global const long *)at : *(global const int *)at;
}

INLINE void copy_block(global uchar *to, Row from) {
    for (int i = 0; i < TGK_BLOCK_BYTES(OUT_TYPE) / 2; i++)
        ((global ushort *)to)[i] = *word_address(from, i);
}

INLINE void convert_block(global uchar *to, Row from, Index block, Index length) {
    float x[32];
#pragma unroll
    for (int i = 0; i < 8; i++)
        vstore4(load_quad(from, 8 * block + i, length), i, x);
    encode_block(OUT_TYPE, to, x);
}

KERNEL void copy_rows(Index tasks, OUTPUT(out), INPUT(in), INPUT(indices), Index index_type,
                      Index scatters) {
    Index task = item_task(), length = out.shape[0];
    if (task >= tasks)
        return;
    Index part = take(&task, divide_up(length, TGK_IS_QUANTISED(OUT_TYPE) ? 32 : 4));
    Layout copied = out;
    copied.shape[1] = scatters ? in.shape[1] : out.shape[1];
    Place place = place_of(task, copied);
    Index listed = indices_data ? load_index(PASS(indices), index_type, place) : place.i1;
    if (listed < 0 || listed >= (scatters ? out.shape[1] : in.shape[1]))
        return;
    global uchar *to = ROW(out, scatters ? listed : place.i1, place.i2, place.i3);
    Row from = row_of(IN_TYPE, PACKED, ROW(in, 0, place.i2, place.i3), in.stride[1],
                      scatters ? place.i1 : listed);
    if (!TGK_IS_QUANTISED(OUT_TYPE))
        store_float_quad(OUT_TYPE, to, part, length, load_quad(from, part, length));
    else if (OUT_TYPE == IN_TYPE) /* encoding again could change the values */
        copy_block(to + part * TGK_BLOCK_BYTES(OUT_TYPE), from_block(from, part));
    else
        convert_block(to + part * TGK_BLOCK_BYTES(OUT_TYPE), from, part, length);
}
