/* A batch of matrix products, or a convolution. Each call computes a block of at most BLOCK_ROWS by
   BLOCK_COLUMNS of one batch. ROWS are one batch's. A convolution may instead have GROUPS groups of
   COLUMNS channels, and a block then covers BLOCK_GROUPS of them, with at most 64 channels in all.

   It needs RUNS, RUN_LENGTH and input_run(ARGUMENTS, batch, row, run). Constant weights are
   WEIGHTS, in strips. Otherwise weight_at(ARGUMENTS, batch, k, column) gives one, and each group
   makes its own strips, of at most MAX_DEPTH rows. */
#pragma once

#include "strips.h"

#ifndef WEIGHTS
INLINE void make_strips(PARAMETERS, float *strips, Index batch, Index first, Index columns) {
    NO_UNROLL for (Index n = 0; n < divide_up(columns, WIDTH) * WIDTH; n += STRIP) {
        float *strip = strips + n * RUN_LENGTH;
        if (n + STRIP <= columns)
            for (Index k = 0; k < RUN_LENGTH; k++)
                UNROLL for (int i = 0; i < STRIP; i++) {
                    strip[k * STRIP + i] = weight_at(ARGUMENTS, batch, k, first + n + i);
                }
        else
            for (Index k = 0; k < RUN_LENGTH; k++)
                for (int i = 0; i < STRIP; i++)
                    strip[k * STRIP + i] =
                        n + i < columns ? weight_at(ARGUMENTS, batch, k, first + n + i) : 0;
    }
}
#endif

/* The groups' sums lie side by side. A tile may write past a group's columns, into the next's. */
enum { SUM_STRIDE = BLOCK_GROUPS > 1 ? 64 + 2 * STRIP : BLOCK_COLUMNS };

void ENTRY(PARAMETERS, Index block_rows, Index column_block, Index row_block, Index batch) {
    const Index first_group = GROUPS > 1 ? batch * BLOCK_GROUPS : 0,
                matrix = GROUPS > 1 ? 0 : batch;
    const Index groups = smaller(BLOCK_GROUPS, GROUPS - first_group), depth = RUNS * RUN_LENGTH;
    const Index first_row = row_block * block_rows, rows = smaller(block_rows, ROWS - first_row);
    const Index first = COLUMNS <= BLOCK_COLUMNS ? 0 : column_block * BLOCK_COLUMNS;
    const Index columns = smaller(BLOCK_COLUMNS, COLUMNS - first);
    const float *in[RUNS][BLOCK_ROWS];
    NO_UNROLL for (Index m = 0; m < rows; m++) {
        for (Index r = 0; r < RUNS; r++)
            in[r][m] = input_run(ARGUMENTS, matrix, first_row + m, r);
    }
    const Index padded_columns = divide_up(COLUMNS, 2 * STRIP) * 2 * STRIP;
#ifdef WEIGHTS
    const float *strips = WEIGHTS + (first_group * padded_columns + first) * depth;
#else
    _Alignas(CACHE_LINE) float strips[MAX_DEPTH * BLOCK_COLUMNS];
    make_strips(ARGUMENTS, strips, matrix, first, columns);
#endif

    _Alignas(CACHE_LINE) float sums[BLOCK_ROWS][SUM_STRIDE];
    NO_UNROLL for (Index g = 0; g < groups; g++) {
        NO_UNROLL for (Index n = 0; n < columns; n += WIDTH) {
            const Operands operands = {
                in[0], BLOCK_ROWS, (first_group + g) * RUN_LENGTH,
                RUNS,  RUN_LENGTH, strips + (g * padded_columns + n) * depth};
            multiply_strips(sums[0] + g * COLUMNS + n, SUM_STRIDE, operands, rows);
        }
    }
    NO_UNROLL for (Index m = 0; m < rows; m++) {
        finish(ARGUMENTS, matrix * ROWS + first_row + m, first_group * COLUMNS + first,
               groups * columns, sums[m]);
    }
}
