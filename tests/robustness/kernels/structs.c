// For each shape of struct, a kernel that takes enough of them to run out of registers, between
// scalars. Each group writes all that it was given to its own part of `out`.

#include <stdint.h>

#define PUT(value) __builtin_memcpy(out, &value, sizeof value), out += sizeof value

#define KERNEL(name)                                                                               \
    void name(char *out, int stride, name##_t a, float x, name##_t b, name##_t c, int8_t small,    \
              name##_t d, name##_t e, double y, name##_t f, name##_t g, name##_t h, name##_t i,    \
              float z, int group) {                                                                \
        out += group * stride;                                                                     \
        PUT(a), PUT(x), PUT(b), PUT(c), PUT(small), PUT(d), PUT(e), PUT(y), PUT(f), PUT(g);        \
        PUT(h), PUT(i), PUT(z);                                                                    \
        /* The next group must not see this. */                                                    \
        *(volatile char *)&a = *(volatile char *)&i = 0;                                           \
    }

#define SHAPE(name, ...)                                                                           \
    typedef __VA_ARGS__ name##_t;                                                                  \
    KERNEL(name)

// clang-format off
SHAPE(three_bytes, struct { char c[3]; })
SHAPE(three_ints, struct { int a, b, c; })
SHAPE(pointer_and_long, struct { const void *p; long n; })
SHAPE(one_float, struct { float x; })
SHAPE(three_floats, struct { float x, y, z; })
SHAPE(matrix, struct { float m[2][2]; })
SHAPE(five_floats, struct { float x[5]; })
SHAPE(two_doubles, struct { struct { double x; } d[2]; })
SHAPE(four_doubles, struct { double x[4]; })
SHAPE(int_and_float, struct { int n; float x; })
SHAPE(long_then_double, struct { long n; double x; })
SHAPE(floats_then_int, struct { float x, y; enum { A } n; })
SHAPE(floats_then_double, struct { float x[2]; double y; })
SHAPE(padded, struct { double x; float y; })
SHAPE(int_or_floats, union { int n; float x[4]; })
SHAPE(floats_or_floats, union { float x[3]; struct { float a, b; } s; })
SHAPE(large, struct __attribute__((packed)) { char c; unsigned bits : 8; long n[30]; _Float16 h; })
