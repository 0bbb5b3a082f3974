/* Dot products of bytes. Each lane multiplies four unsigned weights by the same four signed inputs.

   VNNI and NEON's dot product add the products to 32-bit sums. Without them a lane holds two 16-bit
   sums, which are twice as fast to add to, and which the caller must widen before they overflow. */
#pragma once

#include "vector.h"

#if HAS_AVX && (defined(__AVX512VNNI__) || LANES == 8 && defined(__AVXVNNI__))
#define WIDE_SUMS 1
#elif defined(__ARM_FEATURE_DOTPROD)
#define WIDE_SUMS 1
#define SIGNED_WEIGHTS 1 /* the instruction reads a weight of 128 or more as negative */
#else
#define WIDE_SUMS 0
#endif
#ifndef SIGNED_WEIGHTS
#define SIGNED_WEIGHTS 0
#endif

typedef int16_t Shorts __attribute__((vector_size(4 * LANES)));
typedef uint16_t UnsignedShorts __attribute__((vector_size(4 * LANES)));

/* Without this after each addition, the compiler computes every product or loads every input first,
   and runs out of registers. */
#if HAS_AVX
#define KEEP_ORDER(sums) __asm__ volatile("" : "+v"(sums))
#elif defined(__aarch64__)
#define KEEP_ORDER(sums) __asm__ volatile("" : "+w"(sums))
#else
#define KEEP_ORDER(sums)
#endif

INLINE Ints add_products(Ints sums, Words weights, Ints inputs) {
#if SIGNED_WEIGHTS
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(weights), "w"(inputs));
    KEEP_ORDER(sums);
    return sums;
#elif WIDE_SUMS && defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
    return sums;
#elif WIDE_SUMS
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(inputs));
    return sums;
#else
    Shorts pairs;
#if HAS_AVX
    __asm__("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(weights), "v"(inputs));
#else
    Shorts w = (Shorts)weights, x = (Shorts)inputs;
    pairs = (w & 255) * ((Shorts)((UnsignedShorts)x << 8) >> 8) + (w >> 8) * (x >> 8);
#endif
    sums = (Ints)((Shorts)sums + pairs);
    KEEP_ORDER(sums);
    return sums;
#endif
}

/* Returns the result of add_products as 32-bit sums, times `factor`. */
INLINE Ints widen(Ints sums, int16_t factor) {
#if WIDE_SUMS
    return sums * factor;
#elif HAS_AVX
    __asm__("vpmaddwd %2, %1, %0" : "=v"(sums) : "v"(sums), "v"((Shorts){0} + factor));
    return sums;
#else
    return (((Ints)((Words)sums << 16) >> 16) + (sums >> 16)) * factor;
#endif
}
