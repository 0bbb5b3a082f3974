// Pointers and numbers whose types are not spelt plainly. It is valid as C and as C++.

#ifdef __cplusplus
#define KERNEL extern "C" __global__ void
#else
#define KERNEL void
typedef _Bool bool;
#endif

typedef float real;
typedef real row[2];
typedef bool flag;
typedef enum { OFF, ON } mode;
typedef struct {
    short x, y;
} point2;
struct mixed {
    float a;
    int b;
};

KERNEL pointers(const real *aliased, float rows[][2], const row *aliased_rows, point2 *vectors,
                mode *modes, flag *flags, long *longs, unsigned long long *wide, char *chars,
                signed char *bytes, void *anything, struct mixed *structs) {}

KERNEL numbers(long long *out, flag f, unsigned short narrow, unsigned long long wide, real x,
               mode m, char c) {
    out[0] = f, out[1] = narrow, out[2] = wide, out[3] = x * 2, out[4] = m, out[5] = c;
}

KERNEL twice(real *x) { x[0] *= 2; }
