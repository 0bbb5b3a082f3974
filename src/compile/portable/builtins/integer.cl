// The integer functions (section 6.12.3 of the specification), except those in common.cl. Sums that
// may wrap use unsigned arithmetic, since signed overflow is undefined.

//: abs
#define ABS(n, T, S, U)                                                                            \
    BUILTIN U##n abs(T##n x) { return x < (T)0 ? (U##n)(-BITS_AS(U##n, x)) : BITS_AS(U##n, x); }
INTEGER_TYPES(EACH_SIZE, ABS)

//: abs_diff
#define ABS_DIFF(n, T, S, U)                                                                       \
    BUILTIN U##n abs_diff(T##n x, T##n y) {                                                        \
        U##n a = BITS_AS(U##n, x), b = BITS_AS(U##n, y);                                           \
        return x < y ? b - a : a - b;                                                              \
    }
INTEGER_TYPES(EACH_SIZE, ABS_DIFF)

//: {NAME:add_sat,sub_sat}
// A narrow scalar is promoted to int, so clang's built-in would saturate at int's limits.
#define SATURATING(T, S, U)                                                                        \
    BUILTIN T $NAME(T x, T y) {                                                                    \
        __typeof__(+x) exact = __builtin_elementwise_$NAME(+x, +y);                                \
        return exact < LOWEST(T) ? LOWEST(T) : exact > HIGHEST(T) ? HIGHEST(T) : exact;            \
    }
#define SATURATING_LANES(n, T, S, U)                                                               \
    BUILTIN T##n $NAME(T##n x, T##n y) { return __builtin_elementwise_$NAME(x, y); }
INTEGER_TYPES(EACH_WIDTH, SATURATING_LANES)
INTEGER_TYPES(SCALAR, SATURATING)

//: hadd
#define HADD(n, T, S, U)                                                                           \
    BUILTIN T##n hadd(T##n x, T##n y) { return (x & y) + ((x ^ y) >> (T)1); }
INTEGER_TYPES(EACH_SIZE, HADD)

//: rhadd
#define RHADD(n, T, S, U)                                                                          \
    BUILTIN T##n rhadd(T##n x, T##n y) { return (x | y) - ((x ^ y) >> (T)1); }
INTEGER_TYPES(EACH_SIZE, RHADD)

//: clz
#define CLZ(T, S, U)                                                                               \
    BUILTIN T clz(T x) {                                                                           \
        if (sizeof(T) == 8) {                                                                      \
            return x ? __builtin_clzl(x) : 64;                                                     \
        }                                                                                          \
        return (x ? __builtin_clz((U)x) : 32) - (32 - BITS_IN(T));                                 \
    }                                                                                              \
    LANEWISE_1(clz, T, T)
INTEGER_TYPES(SCALAR, CLZ)

//: ctz
#if __OPENCL_C_VERSION__ >= 200
#define CTZ(T, S, U)                                                                               \
    BUILTIN T ctz(T x) {                                                                           \
        return !x ? BITS_IN(T) : sizeof(T) == 8 ? __builtin_ctzl(x) : __builtin_ctz(x);            \
    }                                                                                              \
    LANEWISE_1(ctz, T, T)
INTEGER_TYPES(SCALAR, CTZ)
#endif

//: popcount
#define POPCOUNT(T, S, U)                                                                          \
    BUILTIN T popcount(T x) {                                                                      \
        return sizeof(T) == 8 ? __builtin_popcountl(x) : __builtin_popcount((U)x);                 \
    }                                                                                              \
    LANEWISE_1(popcount, T, T)
INTEGER_TYPES(SCALAR, POPCOUNT)

//: rotate
#define ROTATE(n, T, S, U)                                                                         \
    BUILTIN T##n rotate(T##n x, T##n count) {                                                      \
        U##n bits = BITS_AS(U##n, x), left = BITS_AS(U##n, count), mask = (U)(BITS_IN(T) - 1);     \
        return BITS_AS(T##n, (U##n)(bits << (left & mask) | bits >> (-left & mask)));              \
    }
INTEGER_TYPES(EACH_SIZE, ROTATE)

//: __upper_product
#define UPPER_PRODUCT(T, WIDE)                                                                     \
    BUILTIN T __upper_product(T x, T y) { return (WIDE)x * y >> BITS_IN(T); }
UPPER_PRODUCT(char, int)
UPPER_PRODUCT(uchar, uint)
UPPER_PRODUCT(short, int)
UPPER_PRODUCT(ushort, uint)
UPPER_PRODUCT(int, long)
UPPER_PRODUCT(uint, ulong)
BUILTIN ulong __upper_product(ulong x, ulong y) {
    ulong x0 = (uint)x, x1 = x >> 32, y0 = (uint)y, y1 = y >> 32;
    ulong middle = x1 * y0 + (x0 * y0 >> 32);
    return x1 * y1 + (middle >> 32) + ((x0 * y1 + (uint)middle) >> 32);
}
BUILTIN long __upper_product(long x, long y) {
    return __upper_product((ulong)x, (ulong)y) - (x < 0 ? y : 0) - (y < 0 ? x : 0);
}

//: mul_hi
#define MUL_HI(T, S, U)                                                                            \
    BUILTIN T mul_hi(T x, T y) { return __upper_product(x, y); }                                   \
    LANEWISE_2(mul_hi, T, T, T)
INTEGER_TYPES(SCALAR, MUL_HI)

//: mad_hi
#define MAD_HI(T, S, U)                                                                            \
    BUILTIN T mad_hi(T x, T y, T z) { return (U)__upper_product(x, y) + (U)z; }                    \
    LANEWISE_3(mad_hi, T, T, T, T)
INTEGER_TYPES(SCALAR, MAD_HI)

//: mad_sat
// The exact result has two halves. It fits if the upper half is just the lower half's extension.
#define MAD_SAT(T, S, U)                                                                           \
    BUILTIN T mad_sat(T x, T y, T z) {                                                             \
        U lower = (ulong)x * y + z;                                                                \
        T upper = __upper_product(x, y) + (lower < (U)z) - (z < 0);                                \
        return upper == -((T)lower < 0) ? (T)lower : upper < 0 ? LOWEST(T) : HIGHEST(T);           \
    }                                                                                              \
    LANEWISE_3(mad_sat, T, T, T, T)
INTEGER_TYPES(SCALAR, MAD_SAT)

//: mul24
#define MUL24(n, T)                                                                                \
    BUILTIN T##n mul24(T##n x, T##n y) {                                                           \
        return BITS_AS(T##n, BITS_AS(uint##n, x) * BITS_AS(uint##n, y));                           \
    }
EACH_SIZE(MUL24, int)
EACH_SIZE(MUL24, uint)

//: mad24
#define MAD24(n, T)                                                                                \
    BUILTIN T##n mad24(T##n x, T##n y, T##n z) {                                                   \
        return BITS_AS(T##n, BITS_AS(uint##n, x) * BITS_AS(uint##n, y) + BITS_AS(uint##n, z));     \
    }
EACH_SIZE(MAD24, int)
EACH_SIZE(MAD24, uint)

//: upsample
#define UPSAMPLE(WIDE, T, U)                                                                       \
    BUILTIN WIDE upsample(T upper, U lower) { return (ulong)upper << BITS_IN(T) | lower; }         \
    LANEWISE_2(upsample, WIDE, T, U)
UPSAMPLE(short, char, uchar)
UPSAMPLE(ushort, uchar, uchar)
UPSAMPLE(int, short, ushort)
UPSAMPLE(uint, ushort, ushort)
UPSAMPLE(long, int, uint)
UPSAMPLE(ulong, uint, uint)
