// C = A B for row-major n-by-n matrices. The host defines PANEL and BLOCK, which divide n.
//
// `pack` makes each panel of B's columns contiguous. `matmul` then keeps a tile of C in registers
// while it streams through a panel, so that the multipliers never wait for memory.
#if defined(__AVX512F__)
enum { LANES = 16, ROWS = 6, COLUMNS = 4 };
#elif defined(__AVX__)
enum { LANES = 8, ROWS = 6, COLUMNS = 2 };
#else
enum { LANES = 4, ROWS = 6, COLUMNS = 2 };
#endif
enum { WIDTH = LANES * COLUMNS };

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

void pack(float *restrict packed, const float *restrict b, long n, long panel) {
    for (long left = panel * PANEL; left < (panel + 1) * PANEL; left += WIDTH)
        for (long k = 0; k < n; k++)
            for (int j = 0; j < WIDTH; j++)
                packed[left * n + k * WIDTH + j] = b[k * n + left + j];
}

static inline void tile(float *restrict c, const float *restrict a, const vector *strip, long n) {
    vector sums[ROWS][COLUMNS] = {{{0}}};
    for (long k = 0; k < n; k++)
#pragma GCC unroll 6
        for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 4
            for (int j = 0; j < COLUMNS; j++)
                sums[i][j] += a[i * n + k] * strip[k * COLUMNS + j];
#pragma GCC unroll 6
    for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 4
        for (int j = 0; j < COLUMNS; j++)
            ((vector *)(c + i * n))[j] = sums[i][j];
}

void matmul(float *c, const float *a, const float *packed, long n, long block, long panel) {
    for (long left = panel * PANEL; left < (panel + 1) * PANEL; left += WIDTH)
        for (long top = block * BLOCK; top < (block + 1) * BLOCK; top += ROWS)
            tile(c + top * n + left, a + top * n, (const vector *)(packed + left * n), n);
}
