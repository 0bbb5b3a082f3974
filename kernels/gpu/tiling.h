/* The sizes that the launchers and the kernels must agree on. This file is both C and OpenCL C.

   Every kernel runs in groups of GROUP work-items, a power of two from 32 to 256 that depends only
   on the device. */
#ifndef TGK_GPU_TILING_H
#define TGK_GPU_TILING_H

enum {
    PANEL = 8,  /* rows that a packed matrix interleaves, and that a matvec group multiplies */
    SLICE = 32, /* elements of a rounded input that share a scale */
    MATVEC_TOKENS = 4,

    /* A tiled kernel arranges its group in lines of this many work-items. */
    LINE = 16,
    MATMUL_BLOCK = 4, /* a work-item's rows, and also its tokens */
    MATMUL_ROWS = LINE * MATMUL_BLOCK,

    ATTENTION_KEYS = 4 * LINE,    /* keys in a tile */
    ATTENTION_SECTION = 4 * LINE, /* elements of each key or value that are in local memory */
    MANY_QUERIES_PER_LINE = 2,

    /* A share of attention is its largest score, its sum of weights, and then its sum of values. */
    SHARE_HEADER = 2
};

#endif
