// Kernels in C whose parameters and calls each system's calling convention treats differently.

#include <math.h>
#include <string.h>

typedef struct {
    u8 bytes[3];
} three;

typedef struct {
    float x, y;
} pair;

typedef struct {
    double d;
    i32 i;
} mixed;

typedef struct {
    i64 words[5];
} large;

// The kernel changes its copy of `d`, which no other group and no later launch may see.
KERNEL take_structs(double *out, three a, float f, pair b, mixed c, large d, i8 small, pair e,
                    u32 group) {
    *(volatile i64 *)&d.words[4] += 1;
    const double values[] = {a.bytes[2], f, b.y, c.d, c.i, (double)d.words[4], small, e.x};
    memcpy(out + 8 * group, values, sizeof values);
}

KERNEL call_library(double *out, float x, double y, i32 n) {
    i32 exponent;
    out[0] = powf(x, (float)n);
    out[1] = ldexp(y, n);
    out[2] = fmod(y, x);
    out[3] = frexp(y, &exponent);
    out[4] = exponent;
    out[5] = (double)lround(y);
    memmove(out + 6, out, (size_t)n * sizeof *out);
}

KERNEL measure_long(i32 *out, long unused) { *out = sizeof unused; }

#ifdef TEXT
KERNEL copy_text(char *out) { memcpy(out, TEXT, sizeof TEXT); }
#endif
