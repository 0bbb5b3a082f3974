// A product of square matrices in which each work-item keeps a block of the result in registers.
// A group is 8 by 8, and `n` is a multiple of TILE.
#define BLOCK 4
#define GROUP 8
#define TILE (BLOCK * GROUP)
#define DEPTH 16

kernel __attribute__((reqd_work_group_size(GROUP, GROUP, 1))) void
blocked_product(global float *restrict out, global const float *restrict a,
                global const float *restrict b, const uint n) {
    local float tile_a[DEPTH][TILE + 1], tile_b[DEPTH][TILE];
    const uint x = get_local_id(0), y = get_local_id(1);
    const uint left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    float sums[BLOCK][BLOCK] = {{0}};
    for (uint first = 0; first < n; first += DEPTH) {
        for (uint i = y * GROUP + x; i < TILE * DEPTH; i += GROUP * GROUP) {
            tile_a[i % DEPTH][i / DEPTH] = a[(top + i / DEPTH) * n + first + i % DEPTH];
            tile_b[i / TILE][i % TILE] = b[(first + i / TILE) * n + left + i % TILE];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < DEPTH; k++) {
            float from_b[BLOCK];
#pragma unroll
            for (uint j = 0; j < BLOCK; j++)
                from_b[j] = tile_b[k][x + j * GROUP];
#pragma unroll
            for (uint i = 0; i < BLOCK; i++) {
                float from_a = tile_a[k][y + i * GROUP];
#pragma unroll
                for (uint j = 0; j < BLOCK; j++)
                    sums[i][j] = mad(from_a, from_b[j], sums[i][j]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (uint i = 0; i < BLOCK; i++)
        for (uint j = 0; j < BLOCK; j++)
            out[(top + y + i * GROUP) * n + left + x + j * GROUP] = sums[i][j];
}
