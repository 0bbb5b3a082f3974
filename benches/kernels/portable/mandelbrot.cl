// The steps that each point takes to escape. Neighbours leave the loop at different times.
// A fused multiply-add would change some counts, so that two devices could not be compared.
#pragma OPENCL FP_CONTRACT OFF

kernel void mandelbrot(global float *out, int side, int limit) {
    int column = get_global_id(0), row = get_global_id(1), steps = 0;
    float real = column * 0x1.8p-8f - 2, imaginary = row * 0x1.8p-8f - 1.5f, x = 0, y = 0;
    for (; steps < limit && x * x + y * y <= 4; steps++) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
    }
    out[row * side + column] = steps;
}
