/* The inner loop of products of F32 matrices: a panel times a few rows, summed in registers. */
#pragma once

#include "panel.h"

/* Rows in a tile. Their sums, one step of the panel and one input fill the vector registers. */
#if LANES == 16 || defined(__aarch64__)
enum { TILE = 12 };
#else
enum { TILE = 6 };
#endif

/* If the loop over the depth is unrolled for AVX-512, clang loads inputs early and spills them. */
#if LANES == 16
#define UNROLL_DEPTH NO_UNROLL
#else
#define UNROLL_DEPTH _Pragma("GCC unroll 4")
#endif

/* A matrix whose element k of row m is at[m * row_step + k * step]. */
typedef struct {
    const float *at;
    Index row_step, step;
} Strided;

/* Memory to bring into the cache during a loop, `step` bytes in each iteration. */
typedef struct {
    uintptr_t next;
    Index step;
} Prefetcher;

INLINE void prefetch_step(Prefetcher *prefetcher) {
    for (Index at = 0; at < prefetcher->step; at += CACHE_LINE)
        __builtin_prefetch((const void *)(prefetcher->next + at), 0, 2);
    prefetcher->next += prefetcher->step;
}

INLINE void multiply_tile(PanelFloats *out, const PanelFloats *panel, Strided in, Index depth,
                          bool accumulate, Prefetcher prefetcher, int rows) {
    Floats sums[TILE][PANEL_VECTORS];
    UNROLL for (int i = 0; i < rows * PANEL_VECTORS; i++) {
        const int m = i / PANEL_VECTORS, v = i % PANEL_VECTORS;
        sums[m][v] = accumulate ? out[m].vectors[v] : splat(0);
    }
    UNROLL_DEPTH for (Index k = 0; k < depth; k++) {
        prefetch_step(&prefetcher);
        UNROLL for (int m = 0; m < rows; m++) {
            const float x = in.at[m * in.row_step + k * in.step];
            UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
                sums[m][v] += panel[k].vectors[v] * x;
            }
        }
    }
    UNROLL for (int i = 0; i < rows * PANEL_VECTORS; i++) {
        out[i / PANEL_VECTORS].vectors[i % PANEL_VECTORS] =
            sums[i / PANEL_VECTORS][i % PANEL_VECTORS];
    }
}

/* Sets out[m] to the sum of panel[k] * in(m, k) over k, or adds that to it, for each of `rows`. */
INLINE void multiply_rows(PanelFloats *out, const PanelFloats *panel, Strided in, Index depth,
                          bool accumulate, Index rows) {
    const Prefetcher none = {0};
    for (; rows >= TILE; rows -= TILE, out += TILE, in.at += TILE * in.row_step)
        multiply_tile(out, panel, in, depth, accumulate, none, TILE);
    for (; rows >= 4; rows -= 4, out += 4, in.at += 4 * in.row_step)
        multiply_tile(out, panel, in, depth, accumulate, none, 4);
    for (; rows > 0; rows--, out++, in.at += in.row_step)
        multiply_tile(out, panel, in, depth, accumulate, none, 1);
}
