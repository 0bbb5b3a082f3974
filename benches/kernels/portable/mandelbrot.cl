// The steps that each point takes to escape. Neighbours leave the loop at different times.
kernel void mandelbrot(global int *out, int side, int limit) {
    int column = get_global_id(0), row = get_global_id(1), steps = 0;
    float real = column * (3.0f / side) - 2, imaginary = row * (3.0f / side) - 1.5f, x = 0, y = 0;
    while (steps < limit && x * x + y * y <= 4) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
        steps++;
    }
    out[row * side + column] = steps;
}
