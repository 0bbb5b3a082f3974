// Tests, selections and shuffles (sections 6.12.6 and 6.12.12 of the specification). The language's
// own comparisons already give 1 for a scalar and -1 in a vector.

//: is{NAME:equal,notequal,greater,greaterequal,less,lessequal,lessgreater,ordered,unordered}
#define HOLDS_equal (x == y)
#define HOLDS_notequal (x != y)
#define HOLDS_greater (x > y)
#define HOLDS_greaterequal (x >= y)
#define HOLDS_less (x < y)
#define HOLDS_lessequal (x <= y)
#define HOLDS_lessgreater ((x < y) | (x > y))
#define HOLDS_ordered ((x == x) & (y == y))
#define HOLDS_unordered ((x != x) | (y != y))
#define COMPARISON(n, T, S, U)                                                                     \
    BUILTIN S##n is$NAME(T##n x, T##n y) { return HOLDS_$NAME; }
REAL_TYPES(EACH_WIDTH, COMPARISON)
COMPARISON(, half, int, )
COMPARISON(, float, int, )
COMPARISON(, double, int, )

//: {NAME:isfinite,isinf,isnan,isnormal,signbit}
#define SMALLEST_half HALF_MIN
#define SMALLEST_float FLT_MIN
#define SMALLEST_double DBL_MIN
#define HOLDS_isfinite(T) (size < (T)INFINITY)
#define HOLDS_isinf(T) (size == (T)INFINITY)
#define HOLDS_isnan(T) (x != x)
#define HOLDS_isnormal(T) ((size >= SMALLEST_##T) & (size < (T)INFINITY))
#define HOLDS_signbit(T) (bits < 0)
// Lane by lane, since LLVM crashes on some of these as vectors for Hexagon.
#define CLASSIFY_LANES(n, T, S)                                                                    \
    BUILTIN S##n $NAME(T##n x) { LANES(n, S, -$NAME(x[i])) }
#define CLASSIFY(T, S, U)                                                                          \
    BUILTIN int $NAME(T x) {                                                                       \
        S bits = BITS_AS(S, x);                                                                    \
        T size = __builtin_elementwise_abs(x);                                                     \
        return HOLDS_$NAME(T);                                                                     \
    }                                                                                              \
    EACH_WIDTH(CLASSIFY_LANES, T, S)
REAL_TYPES(SCALAR, CLASSIFY)

//: {NAME:any,all}
#define FOLD_any |=
#define FOLD_all &=
#define TOP_BIT(T, S, U)                                                                           \
    BUILTIN int $NAME(T x) { return x < 0; }
#define TOP_BITS(n, T, S, U)                                                                       \
    BUILTIN int $NAME(T##n x) {                                                                    \
        T folded = x[0];                                                                           \
        _Pragma("unroll") for (int i = 1; i < n; i++) { folded FOLD_$NAME x[i]; }                  \
        return folded < 0;                                                                         \
    }
SIGNED_TYPES(SCALAR, TOP_BIT)
SIGNED_TYPES(EACH_WIDTH, TOP_BITS)

//: bitselect
#define BITSELECT(n, T, S, U)                                                                      \
    BUILTIN T##n bitselect(T##n x, T##n y, T##n choice) {                                          \
        U##n mask = BITS_AS(U##n, choice);                                                         \
        return BITS_AS(T##n, (U##n)((BITS_AS(U##n, x) & ~mask) | (BITS_AS(U##n, y) & mask)));      \
    }
ALL_TYPES(EACH_SIZE, BITSELECT)

//: select
// As with `?:`, a scalar condition is true if it is not 0, and a lane if its top bit is set.
#define SELECT(n, T, S, U)                                                                         \
    BUILTIN T##n select(T##n x, T##n y, S##n choice) { return choice ? y : x; }                    \
    BUILTIN T##n select(T##n x, T##n y, U##n choice) { return BITS_AS(S##n, choice) ? y : x; }
ALL_TYPES(EACH_SIZE, SELECT)

//: shuffle shuffle2
// From vectors of `m` lanes to one of `n`.
#define SHUFFLE_TO(DEFINE, n, T, U)                                                                \
    DEFINE(2, n, T, U) DEFINE(4, n, T, U) DEFINE(8, n, T, U) DEFINE(16, n, T, U)
#define EACH_SHUFFLE(DEFINE, T, S, U)                                                              \
    SHUFFLE_TO(DEFINE, 2, T, U)                                                                    \
    SHUFFLE_TO(DEFINE, 4, T, U) SHUFFLE_TO(DEFINE, 8, T, U) SHUFFLE_TO(DEFINE, 16, T, U)

//: shuffle
#define SHUFFLE(m, n, T, U)                                                                        \
    BUILTIN T##n shuffle(T##m x, U##n mask) { LANES(n, T, x[mask[i] % m]) }
ALL_TYPES(EACH_SHUFFLE, SHUFFLE)

//: shuffle2
#define SHUFFLE2(m, n, T, U)                                                                       \
    BUILTIN T##n shuffle2(T##m x, T##m y, U##n mask) {                                             \
        LANES(n, T, mask[i] & m ? y[mask[i] % m] : x[mask[i] % m])                                 \
    }
ALL_TYPES(EACH_SHUFFLE, SHUFFLE2)
