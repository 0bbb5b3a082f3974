// Each kernel evaluates one expression over rows of three operands. The CPU runs the same file as a
// reference.

#include <math.h>
#include <stdint.h>
#include <string.h>

#define KERNEL(name, type, result, expression)                                                     \
    void test_##name(uint64_t *out, const uint64_t *in, int count) {                               \
        for (int i = 0; i < count; i++, in += 3) {                                                 \
            type a, b, c;                                                                          \
            __builtin_memcpy(&a, in, sizeof a);                                                    \
            __builtin_memcpy(&b, in + 1, sizeof b);                                                \
            __builtin_memcpy(&c, in + 2, sizeof c);                                                \
            result value = expression;                                                             \
            out[i] = 0;                                                                            \
            __builtin_memcpy(out + i, &value, sizeof value);                                       \
        }                                                                                          \
    }

// A kernel's name ends with two letters for its input and output: integer, half, float or double.
#define DIVISION(type, undefined)                                                                  \
    KERNEL(div_##type##_ii, type, type, !b || (undefined) ? 0 : a / b)                             \
    KERNEL(mod_##type##_ii, type, type, !b || (undefined) ? 0 : a % b)
DIVISION(uint32_t, 0)
DIVISION(uint64_t, 0)
DIVISION(int32_t, a == INT32_MIN && b == -1)
DIVISION(int64_t, a == INT64_MIN && b == -1)

#define REAL(type, t, f)                                                                           \
    KERNEL(add_##t##t, type, type, a + b)                                                          \
    KERNEL(sub_##t##t, type, type, a - b)                                                          \
    KERNEL(mul_##t##t, type, type, (a * b))                                                        \
    KERNEL(div_##t##t, type, type, a / b)                                                          \
    KERNEL(sqrt_##t##t, type, type, sqrt##f(a))                                                    \
    KERNEL(fma_##t##t, type, type, fma##f(a, b, c))                                                \
    KERNEL(floor_##t##t, type, type, floor##f(a))                                                  \
    KERNEL(ceil_##t##t, type, type, ceil##f(a))                                                    \
    KERNEL(trunc_##t##t, type, type, trunc##f(a))                                                  \
    KERNEL(round_##t##t, type, type, round##f(a))                                                  \
    KERNEL(rint_##t##t, type, type, rint##f(a))                                                    \
    KERNEL(nearbyint_##t##t, type, type, nearbyint##f(a))                                          \
    KERNEL(fabs_##t##t, type, type, fabs##f(a))                                                    \
    KERNEL(copysign_##t##t, type, type, copysign##f(a, b))                                         \
    KERNEL(fmin_##t##t, type, type, a == b ? 0 : fmin##f(a, b))                                    \
    KERNEL(fmax_##t##t, type, type, a == b ? 0 : fmax##f(a, b))                                    \
    KERNEL(fmod_##t##t, type, type, fmod##f(a, b))                                                 \
    KERNEL(ldexp_##t##t, type, type, ldexp##f(a, (int32_t)in[1] >> (in[2] & 31)))                  \
    KERNEL(powi_##t##t, type, type, __builtin_powi##f(a, (int8_t)in[1] % 9))                       \
    KERNEL(lrint_##t##i, type, int, fabs##f(a) < 2e9f ? lrint##f(a) : 0)                           \
    KERNEL(lround_##t##i, type, int, fabs##f(a) < 2e9f ? lround##f(a) : 0)                         \
    KERNEL(llrint_##t##i, type, int64_t, fabs##f(a) < 9e18f ? llrint##f(a) : 0)                    \
    KERNEL(llround_##t##i, type, int64_t, fabs##f(a) < 9e18f ? llround##f(a) : 0)                  \
    KERNEL(signed_i##t, int64_t, type, a)                                                          \
    KERNEL(unsigned_i##t, uint64_t, type, a)                                                       \
    KERNEL(narrow_##t##h, type, __fp16, a)                                                         \
    KERNEL(widen_h##t, __fp16, type, a)
REAL(float, f, f)
REAL(double, d, )

// The reference for these is the double function, rounded.
#ifdef __hexagon__
#define NEAR(name, ...) KERNEL(near_##name##_ff, float, float, name##f(__VA_ARGS__))
#else
#define NEAR(name, ...) KERNEL(near_##name##_ff, float, float, name(__VA_ARGS__))
#endif
NEAR(exp, a)
NEAR(exp2, a)
NEAR(log, a)
NEAR(log2, a)
NEAR(sin, a)
NEAR(cos, a)
NEAR(tanh, a)
NEAR(pow, a, b)

struct block {
    unsigned char bytes[48];
};

// A digest of some text after one function has worked on it, at any alignment and overlap.
static uint64_t edit(unsigned how, unsigned to, unsigned from, unsigned size) {
    _Alignas(8) unsigned char text[160];
    for (unsigned i = 0; i < sizeof text; i++) {
        text[i] = i % 37 * 7;
    }
    uint64_t digest = 0;
    switch (how) {
    case 0:
        digest = memcpy(text + to, text + 80 + from, size) == text + to;
        break;
    case 1:
        digest = memmove(text + to, text + from, size) == text + to;
        break;
    case 2:
        digest = memset(text + to, -(int)from, size) == text + to;
        break;
    case 3:
        digest = memcmp(text + to, text + 37 + from, size) < 0;
        digest += 2 * !memcmp(text + to, text + 37 + to, size);
        break;
    case 4:
        digest = strlen((char *)text + to);
        break;
    default:
        *(struct block *)(text + to) = *(struct block *)(text + 80 + from);
    }
    for (unsigned i = 0; i < sizeof text; i++) {
        digest = digest * 31 + text[i];
    }
    return digest;
}
KERNEL(memory_ii, uint32_t, uint64_t, edit(i % 6, a % 32, b % 32, c % 49))
