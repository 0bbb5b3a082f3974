// One step of heat flow on a plate whose edges are held fixed.
kernel void stencil(global float *out, global const float *in, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    int at = y * width + x;
    float value = in[at];
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1)
        value += 0.2f * (in[at - 1] + in[at + 1] + in[at - width] + in[at + width] - 4 * value);
    out[at] = value;
}
