// The parts of the float functions that their approximate forms use too.

//: __power_of_two EXPONENT_SHIFT
// Adding this to a number under 253 rounds it to a whole n, and leaves n + 254 in the low bits.
#define EXPONENT_SHIFT (0x1.8p23f + 254)
// x * 2^n, given that sum. There are two steps, so that the result may be subnormal or overflow.
BUILTIN float __power_of_two(float x, float shifted) {
    uint first = as_uint(shifted) << 22 & 0xff800000, second = (as_uint(shifted) << 23) - first;
    return x * as_float(first) * as_float(second);
}

//: __exp2_small
// 2^r for |r| <= 0.5.
BUILTIN float __exp2_small(float r) {
    return HORNER(r, 1.0f, 0.693147f, 0.24022247f, 0.055507112f, 0.009671294f, 0.0013269406f);
}

//: __exp2
BUILTIN float __exp2(float x) {
    x = __limit(x, 160.0f);
    float shifted = x + EXPONENT_SHIFT;
    return __power_of_two(__exp2_small(x - (shifted - EXPONENT_SHIFT)), shifted);
}

//: __log_cases
// Returns `ordinary` if x is positive and finite, and otherwise the logarithm's special value.
#define LOG_CASES(T, S, U)                                                                         \
    BUILTIN T __log_cases(T x, T ordinary) {                                                       \
        T result = x < INFINITY ? ordinary : x;                                                    \
        result = !__TGRT_FINITE_MATH && x < 0 ? BITS_AS(T, (S) - 1) : result;                      \
        return x == 0 ? -INFINITY : result;                                                        \
    }
FLOAT_AND_DOUBLE(SCALAR, LOG_CASES)

//: __nearest_zero __sine_near_zero
// The zero of the sine or cosine that is nearest to x, in quarter turns. `flip` gets a sign bit if
// the function falls there. Adding 1.5 * 2^24 rounds to an even number.
BUILTIN float __nearest_zero(float x, bool is_cosine, uint *flip) {
    float shifted =
        is_cosine ? __mad(x, M_2_PI_F, 1.0f) + 0x1.8p24f : __mad(x, M_2_PI_F, 0x1.8p24f);
    *flip = as_uint(shifted) << 31;
    return is_cosine ? shifted - 0x1.8p24f - 1 : shifted - 0x1.8p24f;
}

// The polynomial is sin(r) / r in r^2, for |r| <= 0.507π. It gives exactly 1 for π/2.
BUILTIN float __sine_near_zero(float r, uint flip) {
    return as_float(as_uint(r) ^ flip) *
           HORNER(r * r, 1.0f, -0.16666658f, 0.00833303f, -0.00019806842f, 2.5994661e-06f);
}
