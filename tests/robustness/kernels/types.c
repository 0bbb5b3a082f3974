// Parameters of every sort, to be read back from the debug information.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef float real;
typedef const real *input;
typedef float float4 __attribute__((vector_size(16)));
typedef float loose4 __attribute__((vector_size(16), aligned(4)));
enum sign { MINUS = -1, PLUS = 1 };
struct pair {
    int a, b;
};
struct __attribute__((packed)) packed {
    char tag;
    double value;
};

void none(void) {}
void integers(int8_t a, uint16_t b, int c, unsigned d, int64_t e, size_t f) {}
void others(bool flag, enum sign sign, _Float16 half, const real scale, double wide) {}
void pointers(float *restrict out, input in, const volatile void *opaque, double rows[][4]) {}
void aligned(float4 *vector, loose4 *loose, struct packed *packed, short **table) {}

// One is inlined into the other, and they compile to the same code.
void inlined(int *out, int64_t unused, int value) { *out = value; }
void caller(int *out, int64_t unused, int value) { inlined(out, unused, value); }

void renamed(short x) __asm__("label");
void renamed(short x) {}

void mixed(int *out, bool flag, int8_t small, _Float16 half, enum sign sign) {
    *out = (flag + small + (int)half) * sign;
}

void by_vector(float4 vector) {}
void by_long_double(long double wide) {}
void by_complex(float _Complex z) {}
void by_int128(__int128 wide) {}
void variadic(int count, ...) {}
struct pair returns_struct(void) { return (struct pair){1, 2}; }
