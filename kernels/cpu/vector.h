/* Vectors of LANES 32-bit values. The host defines LANES to fit the target's registers.

   The few instructions that C cannot express are inline assembly, because <immintrin.h> takes
   several times as long to compile as a kernel does. Each also has a portable form. */
#pragma once

#include "../arguments.h"

#include <stdbool.h>
#include <stdint.h>

#if defined(__F16C__) && (LANES == 8 && defined(__AVX2__) || LANES == 16 && defined(__AVX512BW__))
#define HAS_AVX 1
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#define NO_UNROLL _Pragma("GCC unroll 1")
#define COPY __builtin_memcpy
#define INFINITE __builtin_inff()

enum { CACHE_LINE = 64 };

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Words __attribute__((vector_size(4 * LANES)));
typedef uint16_t Halves __attribute__((vector_size(2 * LANES)));

INLINE Index smaller(Index a, Index b) { return a < b ? a : b; }
INLINE Index larger(Index a, Index b) { return a > b ? a : b; }
INLINE Index divide_up(Index a, Index b) { return (a + b - 1) / b; }

INLINE Floats splat(float x) { return x - (Floats){0}; }
INLINE Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }

INLINE Ints lane_numbers(void) {
    Ints numbers = {0};
    UNROLL for (int i = 0; i < LANES; i++) { numbers[i] = i; }
    return numbers;
}

INLINE Floats choose(Ints mask, Floats yes, Floats no) {
    return (Floats)((mask & (Ints)yes) | (~mask & (Ints)no));
}

/* These return `b` if either is NaN. */
INLINE Floats maximum(Floats a, Floats b) { return choose(a > b, a, b); }
INLINE Floats minimum(Floats a, Floats b) { return choose(a < b, a, b); }

INLINE Floats absolute(Floats x) { return (Floats)((Ints)x & INT32_MAX); }

#define SWAP_4(i, d) (i) ^ (d), (i + 1) ^ (d), (i + 2) ^ (d), (i + 3) ^ (d)
#define SWAP_16(x, d)                                                                              \
    __builtin_shufflevector(x, x, SWAP_4(0, d), SWAP_4(4, d), SWAP_4(8, d), SWAP_4(12, d))

/* Exchanges each lane i with lane i ^ distance, a power of two. Only clang turns the plain loop
   into one shuffle, and only for up to 8 lanes. */
INLINE Floats swap_lanes(Floats x, int distance) {
#ifndef __clang__
    return __builtin_shuffle(x, lane_numbers() ^ distance);
#elif LANES == 16
    return distance == 1   ? SWAP_16(x, 1)
           : distance == 2 ? SWAP_16(x, 2)
           : distance == 4 ? SWAP_16(x, 4)
                           : SWAP_16(x, 8);
#else
    Floats swapped = x;
    UNROLL for (int i = 0; i < LANES; i++) { swapped[i] = x[i ^ distance]; }
    return swapped;
#endif
}

INLINE float sum_of_lanes(Floats x) {
    UNROLL for (int d = LANES / 2; d > 0; d /= 2) { x += swap_lanes(x, d); }
    return x[0];
}

INLINE float largest_lane(Floats x) {
    UNROLL for (int d = LANES / 2; d > 0; d /= 2) { x = maximum(x, swap_lanes(x, d)); }
    return x[0];
}

/* Returns a vector whose lane i is the sum of the lanes of x[i]. It overwrites x. */
INLINE Floats sums_of_lanes(Floats x[LANES]) {
    UNROLL for (int d = 1; d < LANES; d *= 2) {
        Ints is_upper = (lane_numbers() & d) != 0;
        UNROLL for (int i = 0; i < LANES; i += 2 * d) {
            x[i] =
                choose(is_upper, x[i + d], x[i]) + swap_lanes(choose(is_upper, x[i], x[i + d]), d);
        }
    }
    return x[0];
}

INLINE Floats from_f16(Halves halves) {
    Floats x;
#if HAS_AVX
    __asm__("vcvtph2ps %1, %0" : "=v"(x) : "v"(halves));
#elif defined(__aarch64__)
    __asm__("fcvtl %0.4s, %1.4h" : "=w"(x) : "w"(halves));
#else
    Ints bits = __builtin_convertvector(halves, Ints), magnitude = bits & 0x7fff;
    Ints normal = (magnitude << 13) + (112 << 23);
    x = choose(magnitude < 0x400, to_floats(magnitude) * 0x1p-24f,
               (Floats)(normal | ((magnitude >= 0x7c00) & 0x7f800000)));
    x = (Floats)((Words)x | (Words)(bits & 0x8000) << 16);
#endif
    return x;
}

INLINE Halves to_f16(Floats x) {
    Halves halves;
#if HAS_AVX
    __asm__("vcvtps2ph $0, %1, %0" : "=v"(halves) : "v"(x));
#elif defined(__aarch64__)
    __asm__("fcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(x));
#else
    Floats magnitude = minimum(absolute(x), splat(0x1p16f));
    Ints bits = (Ints)magnitude;
    Ints normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    /* Adding 0.5 rounds to a multiple of the smallest subnormal, and leaves it in the low bits. */
    Ints subnormal = (Ints)(magnitude + 0.5f) - (Ints)splat(0.5f);
    Ints result = (Ints)choose(magnitude < 0x1p-14f, (Floats)subnormal, (Floats)normal);
    result |= ((x != x) & 0x7e00) | ((Ints)x >> 16 & 0x8000);
    halves = __builtin_convertvector(result, Halves);
#endif
    return halves;
}

INLINE Halves to_bf16(Floats x) {
    Words bits = (Words)x, is_nan = (Words)(x != x);
    Words rounded = bits + ((0x7fff + (bits >> 16 & 1)) & ~is_nan);
    return __builtin_convertvector(rounded >> 16 | (is_nan & 0x40), Halves);
}

/* Loads LANES floats of `type` from any address. I32 is loaded as its bits. */
INLINE Floats load(tgk_type type, const void *from) {
    Floats x;
    Halves halves;
    if (TGK_BLOCK_BYTES(type) == 4) {
        COPY(&x, from, sizeof x);
        return x;
    }
    COPY(&halves, from, sizeof halves);
    return type == TGK_F16 ? from_f16(halves)
                           : (Floats)(__builtin_convertvector(halves, Words) << 16);
}

INLINE void store(tgk_type type, void *to, Floats x) {
    if (TGK_BLOCK_BYTES(type) == 4) {
        COPY(to, &x, sizeof x);
    } else {
        Halves halves = type == TGK_F16 ? to_f16(x) : to_bf16(x);
        COPY(to, &halves, sizeof halves);
    }
}

/* Loads a row's elements from `i` on. The lanes at or past `length` are zero. */
INLINE Floats load_at(tgk_type type, const void *row, Index i, Index length) {
    const int size = TGK_BLOCK_BYTES(type);
    const char *from = (const char *)row + i * size;
    if (__builtin_expect(i + LANES <= length, 1))
        return load(type, from);
    Floats padded = {0};
    if (i < length)
        COPY(&padded, from, (length - i) * size);
    return load(type, &padded);
}

/* Stores a row's elements from `i` on, and none at or past `length`. */
INLINE void store_at(tgk_type type, void *row, Index i, Index length, Floats x) {
    const int size = TGK_BLOCK_BYTES(type);
    char *to = (char *)row + i * size;
    Floats padded;
    if (__builtin_expect(i + LANES <= length, 1)) {
        store(type, to, x);
    } else if (i < length) {
        store(type, &padded, x);
        COPY(to, &padded, (length - i) * size);
    }
}

INLINE float load_one(tgk_type type, const void *from) { return load_at(type, from, 0, 1)[0]; }

/* Replaces the lanes that lie at or past `length`, in a vector that starts at element `i`. */
INLINE Floats pad(Floats x, Index i, Index length, float padding) {
    return choose(lane_numbers() < (int32_t)smaller(length - i, LANES), x, splat(padding));
}
