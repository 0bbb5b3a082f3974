/* A batch of matrix products, or a convolution. Each group takes a block of at most BLOCK_ROWS by
   BLOCK_COLUMNS of one batch. ROWS and COLUMNS are one batch's, which starts BATCH_ROWS rows and
   BATCH_COLUMNS columns after the one before.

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

void run(PARAMETERS, Index block_rows, Index column_block, Index row_block, Index batch) {
    const Index first_row = row_block * block_rows, rows = smaller(block_rows, ROWS - first_row);
    const Index first = column_block * BLOCK_COLUMNS;
    const Index columns = smaller(BLOCK_COLUMNS, COLUMNS - first), depth = RUNS * RUN_LENGTH;
    const float *in[RUNS][BLOCK_ROWS];
    NO_UNROLL for (Index m = 0; m < rows; m++) {
        for (Index r = 0; r < RUNS; r++)
            in[r][m] = input_run(ARGUMENTS, batch, first_row + m, r);
    }
#ifdef WEIGHTS
    const float *strips =
        WEIGHTS + (batch * divide_up(COLUMNS, 2 * STRIP) * 2 * STRIP + first) * depth;
#else
    _Alignas(CACHE_LINE) float strips[MAX_DEPTH * BLOCK_COLUMNS];
    make_strips(ARGUMENTS, strips, batch, first, columns);
#endif

    _Alignas(CACHE_LINE) float sums[BLOCK_ROWS][BLOCK_COLUMNS];
    NO_UNROLL for (Index n = 0; n < columns; n += WIDTH) {
        const Operands operands = {in[0], BLOCK_ROWS, RUNS, RUN_LENGTH, strips + n * depth};
        multiply_strips(sums[0] + n, BLOCK_COLUMNS, operands, rows);
    }
    NO_UNROLL for (Index m = 0; m < rows; m++) {
        finish(ARGUMENTS, batch * BATCH_ROWS + first_row + m, batch * BATCH_COLUMNS + first,
               columns, sums[m]);
    }
}
