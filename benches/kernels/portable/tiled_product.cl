// A matrix product of any shape, through tiles in local memory. A group is TILE by TILE.
#ifndef TILE
#define TILE 16
#endif

kernel void tiled_product(global float *out, global const float *a, global const float *b, int rows,
                          int depth, int columns) {
    local float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int column = get_global_id(0), row = get_global_id(1);
    int x = get_local_id(0), y = get_local_id(1);
    float sum = 0;
    for (int first = 0; first < depth; first += TILE) {
        tile_a[y][x] = row < rows && first + x < depth ? a[row * depth + first + x] : 0;
        tile_b[y][x] =
            first + y < depth && column < columns ? b[(first + y) * columns + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += tile_a[y][k] * tile_b[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < rows && column < columns)
        out[row * columns + column] = sum;
}
