// Integer division, for which Hexagon has no instruction. Dividing by 0 gives 0 and does not trap.

// Long division, over only the bits that the quotient can have.
#define DIVISION(type, signed_type, leading_zeros, mode)                                           \
    INLINE type divide_##mode(type n, type d, type *rest) {                                        \
        type quotient = 0;                                                                         \
        if (d && n >= d) {                                                                         \
            int shift = leading_zeros(d) - leading_zeros(n);                                       \
            for (d <<= shift; shift >= 0; shift--, d >>= 1) {                                      \
                quotient = 2 * quotient + (n >= d);                                                \
                n -= n >= d ? d : 0;                                                               \
            }                                                                                      \
        }                                                                                          \
        *rest = n;                                                                                 \
        return quotient;                                                                           \
    }                                                                                              \
    ROUTINE type __hexagon_udiv##mode##3(type n, type d) { return divide_##mode(n, d, &n); }       \
    ROUTINE type __hexagon_umod##mode##3(type n, type d) {                                         \
        divide_##mode(n, d, &n);                                                                   \
        return n;                                                                                  \
    }                                                                                              \
    ROUTINE signed_type __hexagon_div##mode##3(signed_type n, signed_type d) {                     \
        type rest, quotient = divide_##mode(n < 0 ? -(type)n : n, d < 0 ? -(type)d : d, &rest);    \
        return (n ^ d) < 0 ? -quotient : quotient;                                                 \
    }                                                                                              \
    ROUTINE signed_type __hexagon_mod##mode##3(signed_type n, signed_type d) {                     \
        type rest;                                                                                 \
        divide_##mode(n < 0 ? -(type)n : n, d < 0 ? -(type)d : d, &rest);                          \
        return n < 0 ? -rest : rest;                                                               \
    }

DIVISION(uint32_t, int32_t, __builtin_clz, si)
DIVISION(uint64_t, int64_t, __builtin_clzll, di)
