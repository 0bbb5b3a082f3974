/* One product of tgk_linear, for packed weights and any number of input rows. For quantised weights
   the input comes from quantise.c.

   A group computes a block of the output: a few panels by a run of input rows. It works through
   the depth a slice at a time. Each panel's slice is decoded once into the L1 cache, and is then
   multiplied by every input row, whose slices stay in the L2 cache.

   Macros: TYPE; ACTIVATION; and DEPTH, the length of a row, or 0 if that varies. */
#include "finish.h"
#include "tile.h"
#include "weights.h"

/* The first two must be at least what host/cpu_linear.c passes. */
enum { MAX_PANELS = 4, MAX_ROWS = 192, SLICE = LANES == 16 ? 128 : 256, QUANTISED_SLICE = 256 };

/* Input rows that are multiplied at once by quantised weights. Each takes two integer sums. */
enum { QUANTISED_TILE = TILE == 12 ? 6 : 4 };

/* Each add_..._slice function multiplies one slice of one panel, and prefetches the slice at `next`
   meanwhile. */

INLINE void add_float_slice(PanelFloats *sums, const char *weights, const char *next, Index depth,
                            const char *in, Index stride, Index rows) {
    PanelFloats panel[SLICE];
    for (Index i = 0; i < depth * PANEL_VECTORS; i++)
        ((Floats *)panel)[i] = load(TYPE, weights + i * LANES * TGK_BLOCK_BYTES(TYPE));
    Strided input = {(const float *)in, stride / 4, 1};
    if (rows >= TILE) {
        const Prefetcher prefetcher = {(uintptr_t)next, PANEL * TGK_BLOCK_BYTES(TYPE)};
        multiply_tile(sums, panel, input, depth, true, prefetcher, TILE);
        sums += TILE;
        input.at += TILE * input.row_step;
        rows -= TILE;
    }
    multiply_rows(sums, panel, input, depth, true, rows);
}

INLINE void add_quantised_tile(PanelFloats *sums, Weights panel[][PANEL_VECTORS], Index blocks,
                               const InputBlock *in, Index stride, Prefetcher *prefetcher,
                               int rows) {
    NO_UNROLL for (Index k = 0; k < blocks; k++) {
        prefetch_step(prefetcher);
        multiply_weights(TYPE, sums->vectors, panel[k], PANEL_VECTORS, in + k, stride, rows);
        /* The sums stay in memory, as the registers are needed for the integer sums. */
        __asm__("" ::: "memory");
    }
}

INLINE void add_quantised_slice(PanelFloats *sums, const char *weights, const char *next,
                                Index depth, const InputBlock *in, Index stride, Index rows) {
    const int steps = TGK_BLOCK_LENGTH(TYPE) / 32;
    Weights panel[QUANTISED_SLICE / 32][PANEL_VECTORS];
    NO_UNROLL for (Index k = 0; k < depth / 32; k += steps) {
        UNROLL for (int i = 0; i < steps * PANEL_VECTORS; i++) {
            const int j = i / PANEL_VECTORS, v = i % PANEL_VECTORS;
            decode(TYPE, &panel[k + j][v], weights + TGK_ROW_BYTES(TYPE, 32 * k) * PANEL, v, j);
        }
    }
    const Index step =
        divide_up(TGK_ROW_BYTES(TYPE, 256) / 8 * PANEL, divide_up(rows, QUANTISED_TILE));
    Prefetcher prefetcher = {(uintptr_t)next, step};
    for (Index m = 0; m < rows; m += QUANTISED_TILE) {

        if (m + QUANTISED_TILE <= rows)
            add_quantised_tile(sums + m, panel, depth / 32, in + m * stride, stride, &prefetcher,
                               QUANTISED_TILE);
        else
            NO_UNROLL for (Index last = m; last < rows; last++) {
                add_quantised_tile(sums + last, panel, depth / 32, in + last * stride, stride,
                                   &prefetcher, 1);
            }
    }
}

INLINE void multiply_block(PanelFloats sums[][MAX_ROWS], const char *weights, Index panels,
                           Index depth, const char *in, Index stride, Index rows) {
    const Index panel_bytes = TGK_ROW_BYTES(TYPE, depth) * PANEL;
    const Index slice =
        TGK_IS_QUANTISED(TYPE) ? QUANTISED_SLICE : divide_up(depth, divide_up(depth, SLICE));
    for (Index p = 0; p < panels; p++)
        __builtin_memset(sums[p], 0, rows * sizeof(PanelFloats));
    NO_UNROLL for (Index k = 0; k < depth; k += slice) {
        const Index length = smaller(slice, depth - k);
        NO_UNROLL for (Index p = 0; p < panels; p++) {
            const char *from = weights + p * panel_bytes + TGK_ROW_BYTES(TYPE, k) * PANEL;
            const char *next = p + 1 < panels ? from + panel_bytes
                               : k + length < depth
                                   ? weights + TGK_ROW_BYTES(TYPE, k + length) * PANEL
                                   : weights + panels * panel_bytes;
            if (TGK_IS_QUANTISED(TYPE))
                add_quantised_slice(sums[p], from, next, length, (const InputBlock *)in + k / 32,
                                    depth / 32, rows);
            else
                add_float_slice(sums[p], from, next, length, in + 4 * k, stride, rows);
        }
    }
}

/* If `gated`, the result is multiplied by what `out` already holds. */
void matmul(char *out, Layout out_layout, const char *weights, Layout weight_layout, const char *in,
            Layout in_layout, const float *bias, const char *residual, Layout residual_layout,
            Index gated, Index panels_per_group, Index rows_per_group, Index panel_group,
            Index row_group, Index batch) {
    const Index *shape = out_layout.shape, i2 = batch % shape[2], i3 = batch / shape[2];
    const Index first = panel_group * panels_per_group * PANEL, row = row_group * rows_per_group;
    const Index panels = smaller(panels_per_group, divide_up(shape[0] - first, PANEL));
    const Index rows = smaller(rows_per_group, shape[1] - row);
    weights += ROW_OFFSET(weight_layout, first, i2 / (shape[2] / weight_layout.shape[2]),
                          i3 / (shape[3] / weight_layout.shape[3]));

    PanelFloats sums[MAX_PANELS][MAX_ROWS];
    multiply_block(sums, weights, panels, DEPTH ? DEPTH : weight_layout.shape[0],
                   in + ROW_OFFSET(in_layout, row, i2, i3), in_layout.stride[1], rows);

    for (Index m = 0; m < rows; m++) {
        const char *added = residual ? residual + ROW_OFFSET(residual_layout, row + m, i2, i3) : 0;
        const Output output = {(float *)(out + ROW_OFFSET(out_layout, row + m, i2, i3)), bias,
                               (const float *)added, shape[0]};
        for (Index v = 0; v < panels * PANEL_VECTORS; v++) {
            const Index i = first + v * LANES;
            Floats x = sums[v / PANEL_VECTORS][m].vectors[v % PANEL_VECTORS];
            x = activate(ACTIVATION, &output, i, x);
            write_output(&output, i, gated ? x * load_at(TGK_F32, output.out, i, shape[0]) : x);
        }
    }
}
