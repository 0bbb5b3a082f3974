// Integer kernels that every vector unit can run. Each takes an output, an input and a count.

#define KERNEL(name, T) kernel void name(global T *out, global const T *in, int n)

KERNEL(scale_and_add, int) {
    int i = get_global_id(0);
    if (i < n) {
        out[i] += (n & 7) * in[i];
    }
}

KERNEL(blur_bytes, uchar) {
    int i = get_global_id(0);
    if (i + 2 < n) {
        out[i] = (in[i] + 2 * in[i + 1] + in[i + 2] + 2) / 4;
    }
}

KERNEL(clamp_shorts, short) {
    int i = get_global_id(0);
    out[i] = clamp(in[i] * 3 >> 1, -n, n);
}

KERNEL(hash, uint) {
    uint x = in[get_global_id(0)];
    for (int round = 0; round < 8; round++) {
        x = rotate(x * 0xcc9e2d51u, 15u) ^ (x >> 13) + n;
    }
    out[get_global_id(0)] = x;
}

KERNEL(collatz, uint) {
    uint x = in[get_global_id(0)] % 1024 + 1, steps = 0;
    for (; x != 1; steps++) {
        x = x & 1 ? 3 * x + 1 : x / 2;
    }
    out[get_global_id(0)] = steps;
}
