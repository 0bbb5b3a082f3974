/* What the four kernels for matrix products share: which tile of `out` a group computes, and how a
   dot product becomes an element. A *row* is a row of the weights, and a *token* one of the input.

   Macros: TYPE and PACKED, for the weights. */
#include "blocks.h"
#include "functions.h"

/* An element is activation(dot + bias) `operation` other. `other` is a residual or a gate. */
#define PRODUCT_PARAMETERS                                                                         \
    Index tasks, OUTPUT(out), INPUT(in), INPUT(weights), INPUT(bias), INPUT(other),                \
        Index activation, Index operation
#define PRODUCT_ARGUMENTS                                                                          \
    tasks, PASS(out), PASS(in), PASS(weights), PASS(bias), PASS(other), activation, operation

/* The pointers are to the tile's first row and first token. */
typedef struct {
    global uchar *out;
    global const uchar *in, *weights, *bias, *other;
    Index out_stride, in_stride, weight_stride, other_stride, length;
    int rows, tokens; /* fewer at the edges of `out` */
    int activation, operation;
} Tile;

/* Neighbouring groups take the same rows, so that the weights come from memory once. `rows` is a
   multiple of PANEL. */
INLINE Tile find_tile(PRODUCT_PARAMETERS, int rows, int tokens) {
    Index task = group_task();
    Index token = take(&task, divide_up(out.shape[1], tokens)) * tokens;
    Index row = take(&task, divide_up(out.shape[0], rows)) * rows;
    Index i2 = take(&task, out.shape[2]), i3 = task, column = row * (Index)sizeof(float);
    Tile tile = {ROW(out, token, i2, i3) + column,
                 ROW(in, token, i2, i3),
                 ROW(weights, row, i2 * weights.shape[2] / out.shape[2],
                     i3 * weights.shape[3] / out.shape[3]),
                 bias_data ? ROW(bias, 0, 0, 0) + column : 0,
                 other_data ? ROW(other, token, i2, i3) + column : 0,
                 out.stride[1],
                 in.stride[1],
                 weights.stride[1],
                 other.stride[1],
                 weights.shape[0],
                 min(out.shape[0] - row, (Index)rows),
                 min(out.shape[1] - token, (Index)tokens),
                 activation,
                 operation};
    return tile;
}

/* Past an edge, these two return the last row or token. store_element drops those results. */
INLINE Row weight_row(const Tile *tile, int row) {
    return row_of(TYPE, PACKED, tile->weights, tile->weight_stride, min(row, tile->rows - 1));
}

INLINE global const uchar *input_row(const Tile *tile, int token) {
    return tile->in + min(token, tile->tokens - 1) * tile->in_stride;
}

INLINE void store_element(const Tile *tile, int row, int token, float x) {
    if (row >= tile->rows || token >= tile->tokens)
        return;
    if (tile->bias)
        x += ((global const float *)tile->bias)[row];
    x = apply(tile->activation, x, 0, 0);
    if (tile->other) {
        float other = ((global const float *)(tile->other + token * tile->other_stride))[row];
        x = tile->operation == TGK_ADD ? x + other : x * other;
    }
    ((global float *)(tile->out + token * tile->out_stride))[row] = x;
}
