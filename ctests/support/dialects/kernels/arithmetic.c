// Small kernels whose results show what ran, with which arguments and in what order.

KERNEL store(GLOBAL i32 *out, i32 value) { *out = value; }

KERNEL store_wide(GLOBAL i64 *out, i64 value) { *out = value; }

KERNEL add(GLOBAL i32 *total, i32 amount) { *total += amount; }

// Unlike a sum, the result depends on the order of the launches.
KERNEL append_digit(GLOBAL i32 *number, i32 digit) { *number = *number * 10 + digit; }

KERNEL move(GLOBAL i32 *to, GLOBAL const i32 *from) { *to = *from; }

KERNEL saxpy(GLOBAL float *y, GLOBAL const float *x, float a, i32 n) {
    for (i32 i = 0; i < n; i++) {
        y[i] += a * x[i];
    }
}

KERNEL is_null(GLOBAL i32 *out, GLOBAL const i32 *pointer) { *out = pointer == 0; }

KERNEL integers(GLOBAL i64 *out, i32 a, u32 b, i64 c, u64 d) {
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = (i64)d;
}

KERNEL narrow_integers(GLOBAL i64 *out, i8 a, u8 b, i16 c, u16 d) {
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = d;
}

#ifndef NO_DOUBLES
KERNEL floats(GLOBAL double *out, float a, double b) {
    out[0] = a;
    out[1] = b;
}
#endif

KERNEL nothing(void) {}
