/* pack.c in OpenCL C: a group fills one panel, and each of its work-items one column. */
kernel void pack(global float *arena, long out_at, long piece_at, int depth, int columns,
                 long depth_stride, long column_stride) {
    long column = get_global_id(0), panel = get_group_id(0), panel_width = get_local_size(0);
    global float *to = arena + out_at + panel * depth * panel_width + get_local_id(0);
    for (long k = 0; k < depth; k++)
        to[k * panel_width] =
            column < columns ? arena[piece_at + k * depth_stride + column * column_stride] : 0;
}
