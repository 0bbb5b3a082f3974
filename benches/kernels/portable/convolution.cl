// A square filter of any radius. Pixels beyond the border repeat the nearest one.
kernel void convolution(global float *out, global const float *in, constant float *filter,
                        int width, int height, int radius) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    int side = 2 * radius + 1;
    float sum = 0;
    for (int dy = -radius; dy <= radius; dy++) {
        for (int dx = -radius; dx <= radius; dx++) {
            int row = clamp(y + dy, 0, height - 1), column = clamp(x + dx, 0, width - 1);
            sum += in[row * width + column] * filter[(dy + radius) * side + dx + radius];
        }
    }
    out[y * width + x] = sum;
}
