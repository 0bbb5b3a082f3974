/* The inner loop of the exporter's matrix products and convolutions.

   Weights are stored as *strips* of STRIP columns, [strip][depth][STRIP], and there is an even
   number of strips. That layout suits every vector width, so a bundle holds its weights once. A row
   of the input is RUNS runs of RUN_LENGTH elements, such as the pixels under a convolution's taps.
 */
#pragma once

enum { STRIP = 16 };

/* A tile is TILE rows by WIDTH columns of sums, which fill most of the vector registers. NARROW
   says that there are at most 8 columns. */
#if LANES == 16
enum { TILE = 12, WIDTH = 2 * STRIP };
#elif LANES == 8 && NARROW
enum { TILE = 12, WIDTH = STRIP / 2 };
#elif LANES == 8 || defined(__aarch64__)
enum { TILE = 6, WIDTH = STRIP };
#else
enum { TILE = 2, WIDTH = STRIP };
#endif

enum { TILE_VECTORS = WIDTH / LANES };

/* What is multiplied: in[run * in_stride + row] + offset points to each run of each row. */
typedef struct {
    const float *const *in;
    Index in_stride, offset, runs, run_length;
    const float *weights;
} Operands;

INLINE void add_step(Floats sums[][TILE_VECTORS], const float *const *in, Index k,
                     const float *weights, Index depth, int rows) {
    Floats w[TILE_VECTORS];
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        w[v] = load(TGK_F32, weights + (v * LANES / STRIP * depth + k) * STRIP + v * LANES % STRIP);
    }
    UNROLL for (int m = 0; m < rows; m++) {
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) { sums[m][v] += w[v] * in[m][k]; }
    }
}

/* Meanwhile it prefetches a quarter as many bytes as the weights have, from `ahead` on. */
INLINE void multiply_tile(float *out, Index out_stride, Operands a, Index row, uintptr_t ahead,
                          int rows) {
    const Index depth = a.runs * a.run_length;
    Floats sums[TILE][TILE_VECTORS] = {0};
    NO_UNROLL for (Index run = 0; run < a.runs; run++) {
        const float *in[TILE], *weights = a.weights + run * a.run_length * STRIP;
        UNROLL for (int m = 0; m < rows; m++) {
            in[m] = a.in[run * a.in_stride + row + m] + a.offset;
        }
        Index k = 0;
        NO_UNROLL for (; k + 4 <= a.run_length; k += 4) {
            UNROLL for (int i = 0; i < WIDTH / STRIP; i++, ahead += CACHE_LINE) {
                __builtin_prefetch((const void *)ahead, 0, 2);
            }
            UNROLL for (int i = 0; i < 4; i++) { add_step(sums, in, k + i, weights, depth, rows); }
        }
        NO_UNROLL for (; k < a.run_length; k++) { add_step(sums, in, k, weights, depth, rows); }
    }
    UNROLL for (int m = 0; m < rows; m++) {
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
            store(TGK_F32, out + (row + m) * out_stride + v * LANES, sums[m][v]);
        }
    }
}

/* Computes WIDTH columns of `rows` rows. The first four tiles prefetch the strips that follow. */
INLINE void multiply_strips(float *out, Index out_stride, Operands a, Index rows) {
    const Index bytes = a.runs * a.run_length * WIDTH * 4;
    NO_UNROLL for (Index row = 0, tile = 0; row < rows; tile++) {
        const uintptr_t ahead = (uintptr_t)a.weights + bytes + smaller(tile, 3) * bytes / 4;
        const Index left = rows - row;
        if (left >= TILE && left != TILE + 1 && left != TILE + 2)
            multiply_tile(out, out_stride, a, row, ahead, TILE), row += TILE;
        else if (TILE > 4 && left >= 4)
            multiply_tile(out, out_stride, a, row, ahead, 4), row += 4;
        else if (TILE > 3 && left == 3)
            multiply_tile(out, out_stride, a, row, ahead, 3), row += 3;
        else if (left >= 2)
            multiply_tile(out, out_stride, a, row, ahead, 2), row += 2;
        else
            multiply_tile(out, out_stride, a, row, ahead, 1), row += 1;
    }
}
