// Complex products and quotients, with the infinities that Annex G of the C standard asks for.

// An infinite number as a unit in its direction, and a NaN as zero.
#define UNIT(f, x) __builtin_copysign##f(__builtin_isinf(x) ? 1 : 0, x)
#define KNOWN(f, x) (x != x ? __builtin_copysign##f(0, x) : x)
#define IS_INFINITE(re, im) (__builtin_isinf(re) || __builtin_isinf(im))

#define COMPLEX(type, f, mode)                                                                     \
    ROUTINE _Complex type __mul##mode##3(type a, type b, type c, type d) {                         \
        type re = a * c - b * d, im = a * d + b * c;                                               \
        int left = IS_INFINITE(a, b), right = IS_INFINITE(c, d);                                   \
        int overflows = IS_INFINITE(a * c, b * d) || IS_INFINITE(a * d, b * c);                    \
        if (re != re && im != im && (left || right || overflows)) {                                \
            a = left ? UNIT(f, a) : KNOWN(f, a), b = left ? UNIT(f, b) : KNOWN(f, b);              \
            c = right ? UNIT(f, c) : KNOWN(f, c), d = right ? UNIT(f, d) : KNOWN(f, d);            \
            re = __builtin_inff() * (a * c - b * d), im = __builtin_inff() * (a * d + b * c);      \
        }                                                                                          \
        return __builtin_complex(re, im);                                                          \
    }                                                                                              \
    ROUTINE _Complex type __div##mode##3(type a, type b, type c, type d) {                         \
        if (c == 0 && d == 0) {                                                                    \
            type huge = __builtin_copysign##f(__builtin_inff(), c);                                \
            return __builtin_complex(huge * a, huge * b);                                          \
        }                                                                                          \
        int left = IS_INFINITE(a, b), right = IS_INFINITE(c, d);                                   \
        if (left != right) {                                                                       \
            type size = left ? __builtin_inff() : 0;                                               \
            a = left ? UNIT(f, a) : a, b = left ? UNIT(f, b) : b;                                  \
            c = right ? UNIT(f, c) : c, d = right ? UNIT(f, d) : d;                                \
            return __builtin_complex(size * (a * c + b * d), size * (b * c - a * d));              \
        }                                                                                          \
        /* Smith's method, which does not square the divisor. */                                   \
        if (__builtin_fabs##f(c) < __builtin_fabs##f(d)) {                                         \
            type ratio = c / d, divisor = c * ratio + d;                                           \
            return __builtin_complex((a * ratio + b) / divisor, (b * ratio - a) / divisor);        \
        }                                                                                          \
        type ratio = d / c, divisor = d * ratio + c;                                               \
        return __builtin_complex((b * ratio + a) / divisor, (b - a * ratio) / divisor);            \
    }

COMPLEX(float, f, sc)
COMPLEX(double, , dc)
