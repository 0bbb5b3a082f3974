// A source whose names are also those of built-in functions and of the C library.

typedef float length;
constant float sqrt = 3;
enum { sign = 4 };

// The built-in `smoothstep` must still call the built-in `clamp`.
float clamp(float x, float low, float high) { return 100; }
float step(float x, int n) { return x * n; }

__attribute__((noinline)) void memcpy(global float *to, float value) { *to = value; }
__attribute__((noinline)) float sinf(float x) { return x + 1; }

float absent(float x);
float unused(float x) { return absent(x); }

typedef struct {
    float values[300];
} Large;

// The code for these assignments calls the C library's `memset` and `memcpy` on a CPU.
kernel void memset(global Large *all, int noinline) {
    all[0] = (Large){0};
    all[1] = all[2];
    global float *out = all->values;
    out[0] = smoothstep(0.f, 4.f, 2.f) + clamp(0, 0, 0);
    out[1] = step(2.f, 3L) + (length)sign + sqrt + noinline;
    memcpy(out + 2, sinf(0));
}
