// Taking IEEE 754 numbers of any width apart, and rounding them together again, to nearest even.

struct format {
    int fraction_bits, exponent_bits;
};
#define HALF ((struct format){10, 5})
#define SINGLE ((struct format){23, 8})
#define DOUBLE ((struct format){52, 11})

// The magnitude `digits` * 2^`exponent`.
struct number {
    uint64_t digits;
    int exponent;
};

#define CAST(from, to, value)                                                                      \
    ((union {                                                                                      \
         from given;                                                                               \
         to wanted;                                                                                \
     }){value}                                                                                     \
         .wanted)
INLINE uint64_t of_float(float x) { return CAST(float, uint32_t, x); }
INLINE uint64_t of_double(double x) { return CAST(double, uint64_t, x); }
INLINE float to_float(uint64_t x) { return CAST(uint32_t, float, x); }
INLINE double to_double(uint64_t x) { return CAST(uint64_t, double, x); }

INLINE uint64_t bit(int place) { return (uint64_t)1 << place; }
INLINE int bias(struct format f) { return (1 << (f.exponent_bits - 1)) - 1; }
INLINE uint64_t sign_bit(struct format f) { return bit(f.fraction_bits + f.exponent_bits); }
INLINE uint64_t infinity(struct format f) { return sign_bit(f) - bit(f.fraction_bits); }
INLINE uint64_t not_a_number(struct format f) { return infinity(f) | bit(f.fraction_bits - 1); }
INLINE uint64_t magnitude(struct format f, uint64_t x) { return x & (sign_bit(f) - 1); }
INLINE int is_nan(struct format f, uint64_t x) { return magnitude(f, x) > infinity(f); }
INLINE int is_finite(struct format f, uint64_t x) { return magnitude(f, x) < infinity(f); }
INLINE int is_zero(struct format f, uint64_t x) { return !magnitude(f, x); }
INLINE int is_ordinary(struct format f, uint64_t x) { return is_finite(f, x) && !is_zero(f, x); }

// Shifts right, and sets the last bit if any is lost, which is all that rounding needs of them.
INLINE uint64_t shift_sticky(uint64_t x, int count) {
    return count > 63 ? x != 0 : x >> count | ((x & (bit(count) - 1)) != 0);
}

// Of an ordinary number. The leading digit is at bit 62, which leaves room for a carry.
INLINE struct number unpack(struct format f, uint64_t x) {
    int field = magnitude(f, x) >> f.fraction_bits;
    uint64_t digits = (x & (bit(f.fraction_bits) - 1)) | (field ? bit(f.fraction_bits) : 0);
    int shift = __builtin_clzll(digits) - 1;
    return (struct number){digits << shift,
                           (field ? field : 1) - bias(f) - f.fraction_bits - shift};
}

// `digits` is not 0, and if its last bit is sticky, has two more bits than the format keeps.
INLINE uint64_t pack(struct format f, uint64_t digits, int exponent) {
    int shift = __builtin_clzll(digits), field = exponent + 63 - shift + bias(f);
    if (field > 2 * bias(f)) {
        return infinity(f);
    }
    int subnormal = field < 1 ? 1 - field : 0;
    uint64_t kept = shift_sticky(digits << shift, 61 - f.fraction_bits + subnormal);
    uint64_t rounded = (kept + 1 + (kept >> 2 & 1)) >> 2;
    // The leading digit adds 1 to the field, and so does a carry out of the fraction.
    return ((uint64_t)(field + subnormal - 1) << f.fraction_bits) + rounded;
}

INLINE uint64_t convert(struct format from, struct format to, uint64_t x) {
    uint64_t sign = x & sign_bit(from) ? sign_bit(to) : 0;
    if (!is_ordinary(from, x)) {
        return sign | (is_zero(from, x) ? 0 : is_nan(from, x) ? not_a_number(to) : infinity(to));
    }
    struct number n = unpack(from, x);
    return sign | pack(to, n.digits, n.exponent);
}

// Halves travel as integers. Versions of clang differ on the names.
ROUTINE float __extendhfsf2(uint16_t x) { return to_float(convert(HALF, SINGLE, x)); }
ROUTINE uint16_t __truncsfhf2(float x) { return convert(SINGLE, HALF, of_float(x)); }
ROUTINE uint16_t __truncdfhf2(double x) { return convert(DOUBLE, HALF, of_double(x)); }
ROUTINE float __gnu_h2f_ieee(uint16_t x) { return __extendhfsf2(x); }
ROUTINE uint16_t __gnu_f2h_ieee(float x) { return __truncsfhf2(x); }
