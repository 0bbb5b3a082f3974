// Kernels that report what they were given.

typedef long long i64;

// r1 is skipped to align `a`, and r5 to align `c`; nothing later may take either.
void padded(i64 *out, i64 a, int b, i64 c, int d, i64 e) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e;
}

void in_registers(i64 *out, signed char a, unsigned short b, float c, double d) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = d;
}

void on_stack(int r0, int r1, int r2, int r3, int r4, int r5, signed char a, double b, short c,
              unsigned char d, float e, i64 f, unsigned g, _Bool h, const i64 *in, i64 *out) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f, out[6] = g;
    out[7] = h, out[8] = *in, out[9] = r0 + 2 * r1 + 3 * r2 + 4 * r3 + 5 * r4 + 6 * r5;
}

// It overwrites an argument on the stack, which the next group must not see.
void groups(i64 *out, i64 z, int r4, int r5, volatile int step, int y, i64 x) {
    out[1 + out[0]++] = x + step * y + 100 * z;
    step = 0;
}
