// The common functions (section 6.12.4 of the specification), with their integer forms.

//: {NAME:min,max}
#define BEATS_min(y, x) (y < x)
#define BEATS_max(y, x) (x < y)
#define EXTREME(n, T, S, U)                                                                        \
    BUILTIN T##n $NAME(T##n x, T##n y) { return BEATS_$NAME(y, x) ? y : x; }
#define EXTREME_MIXED(n, T, S, U)                                                                  \
    BUILTIN T##n $NAME(T##n x, T y) { return $NAME(x, (T##n)y); }
ALL_TYPES(EACH_SIZE, EXTREME)
ALL_TYPES(EACH_WIDTH, EXTREME_MIXED)

//: clamp
#define CLAMP(n, T, S, U)                                                                          \
    BUILTIN T##n clamp(T##n x, T##n low, T##n high) {                                              \
        x = x > low ? x : low;                                                                     \
        return x < high ? x : high;                                                                \
    }
// If one argument is NaN, the result is the other.
#define CLAMP_REAL(T, S, U)                                                                        \
    BUILTIN T clamp(T x, T low, T high) { return __lesser(__greater(x, low), high); }              \
    LANEWISE_3(clamp, T, T, T, T)
#define CLAMP_MIXED(n, T, S, U)                                                                    \
    BUILTIN T##n clamp(T##n x, T low, T high) { return clamp(x, (T##n)low, (T##n)high); }
INTEGER_TYPES(EACH_SIZE, CLAMP)
REAL_TYPES(SCALAR, CLAMP_REAL)
ALL_TYPES(EACH_WIDTH, CLAMP_MIXED)

//: {NAME:degrees,radians}
#define FACTOR_degrees 0x1.ca5dc1a63c1f8p+5
#define FACTOR_radians 0x1.1df46a2529d39p-6
#define ANGLE(n, T, S, U)                                                                          \
    BUILTIN T##n $NAME(T##n x) { return x * (T)FACTOR_$NAME; }
REAL_TYPES(EACH_SIZE, ANGLE)

//: mix
#define MIX(n, T, S, U)                                                                            \
    BUILTIN T##n mix(T##n x, T##n y, T##n part) { FUSED return x + (y - x) * part; }
#define MIX_MIXED(n, T, S, U)                                                                      \
    BUILTIN T##n mix(T##n x, T##n y, T part) { return mix(x, y, (T##n)part); }
REAL_TYPES(EACH_SIZE, MIX)
REAL_TYPES(EACH_WIDTH, MIX_MIXED)

//: step
#define STEP(n, T, S, U)                                                                           \
    BUILTIN T##n step(T##n edge, T##n x) { return x < edge ? (T##n)0 : (T##n)1; }
#define STEP_MIXED(n, T, S, U)                                                                     \
    BUILTIN T##n step(T edge, T##n x) { return step((T##n)edge, x); }
REAL_TYPES(EACH_SIZE, STEP)
REAL_TYPES(EACH_WIDTH, STEP_MIXED)

//: smoothstep
#define SMOOTHSTEP(n, T, S, U)                                                                     \
    BUILTIN T##n smoothstep(T##n low, T##n high, T##n x) {                                         \
        T##n t = (x - low) / (high - low);                                                         \
        t = t > 0 ? t : (T##n)0;                                                                   \
        t = t < 1 ? t : (T##n)1;                                                                   \
        return t * t * (3 - (t + t));                                                              \
    }
#define SMOOTHSTEP_MIXED(n, T, S, U)                                                               \
    BUILTIN T##n smoothstep(T low, T high, T##n x) { return smoothstep((T##n)low, (T##n)high, x); }
REAL_TYPES(EACH_SIZE, SMOOTHSTEP)
REAL_TYPES(EACH_WIDTH, SMOOTHSTEP_MIXED)

//: sign
// A zero keeps its sign, and a NaN gives 0.
#define SIGN_OF(n, T, S, U)                                                                        \
    BUILTIN T##n sign(T##n x) { return x > 0 ? (T##n)1 : x < 0 ? -(T##n)1 : x == 0 ? x : (T##n)0; }
REAL_TYPES(EACH_SIZE, SIGN_OF)
