kernel void transpose(global float *out, global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    out[x * n + y] = in[y * n + x];
}

// Goes through local memory, so that both the reads and the writes are consecutive.
kernel void tiled_transpose(global float *out, global const float *in, uint n) {
    local float tile[16][17];
    uint x = get_local_id(0), y = get_local_id(1);
    uint left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    if (left + x < n && top + y < n)
        tile[y][x] = in[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (top + x < n && left + y < n)
        out[(left + y) * n + top + x] = tile[x][y];
}
