// Loops of the kinds that clang vectorises. The CPU runs the same file as a reference.

#include <stdint.h>

#define LOOP(name, result, type, statement)                                                        \
    void name(result *restrict out, const type *a, const type *b, int n) {                         \
        for (int i = 0; i < n; i++) {                                                              \
            statement;                                                                             \
        }                                                                                          \
    }

LOOP(widening, int32_t, int8_t, out[i] = a[i] * b[i])
LOOP(narrowing, uint8_t, int32_t, out[i] = a[i] >> 22 < 0 ? 0 : a[i] >> 22 > 255 ? 255 : a[i] >> 22)
LOOP(high_half, int32_t, int32_t, out[i] = (int64_t)a[i] * b[i] >> 32)
LOOP(fixed_point, int16_t, int16_t, out[i] = (a[i] * b[i] + 0x4000) >> 15)
LOOP(by_constant, uint16_t, uint16_t, out[i] = a[i] / 7 + b[i] % 10)
LOOP(shifting, uint32_t, uint32_t, out[i] = a[i] << (b[i] & 31) ^ a[i] >> (b[i] >> 27))
LOOP(masked, int16_t, int16_t, if (a[i] > b[i]) out[i] = a[i])
LOOP(reducing, int32_t, uint8_t, *out += a[i] * b[i])
LOOP(largest, int16_t, int16_t, *out = a[i] > *out ? a[i] : *out)
LOOP(interleaved, uint8_t, uint8_t, out[i] = a[2 * i] - a[2 * i + 1])
LOOP(reversed, uint16_t, uint16_t, out[i] = a[n - 1 - i] + i)
LOOP(counting, uint32_t, uint32_t, out[i] = __builtin_popcount(a[i]) + __builtin_clz(b[i] | 1))
LOOP(wide, uint64_t, uint64_t, out[i] = a[i] * b[i] + (a[i] >> 7))
LOOP(floating, float, int16_t, out[i] = a[i] * 0.25f + b[i])
