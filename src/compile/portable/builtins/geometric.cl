// The geometric functions (section 6.12.5 of the specification).

//: __inner GEOMETRIC_SIZES __widen
#define GEOMETRIC_SIZES(DEFINE, T, S, U)                                                           \
    DEFINE(, T, S) DEFINE(2, T, S) DEFINE(3, T, S) DEFINE(4, T, S)
#define INNER(T, S, U)                                                                             \
    BUILTIN T __inner(T p, T q) { return p * q; }                                                  \
    BUILTIN T __inner(T##2 p, T##2 q) { FUSED return p.x * q.x + p.y * q.y; }                      \
    BUILTIN T __inner(T##3 p, T##3 q) { FUSED return p.x * q.x + p.y * q.y + p.z * q.z; }          \
    BUILTIN T __inner(T##4 p, T##4 q) {                                                            \
        FUSED return p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w;                                \
    }
FLOAT_AND_DOUBLE(SCALAR, INNER)

// Functions of halves compute in float, where no sum of squares overflows or underflows.
BUILTIN float __widen(half p) { return p; }
BUILTIN half __narrow(float p) { return p; }
#define RESIZE(n)                                                                                  \
    BUILTIN float##n __widen(half##n p) { return __builtin_convertvector(p, float##n); }           \
    BUILTIN half##n __narrow(float##n p) { return __builtin_convertvector(p, half##n); }
RESIZE(2)
RESIZE(3)
RESIZE(4)

//: dot
#define DOT(n, T, S)                                                                               \
    BUILTIN T dot(T##n p, T##n q) { return __inner(p, q); }
#define HALF_DOT(n, T, S)                                                                          \
    BUILTIN half dot(half##n p, half##n q) { return __inner(__widen(p), __widen(q)); }
FLOAT_AND_DOUBLE(GEOMETRIC_SIZES, DOT)
GEOMETRIC_SIZES(HALF_DOT, , , )

//: cross
#define CROSS(T, S, U)                                                                             \
    BUILTIN T##3 cross(T##3 p, T##3 q) { return p.yzx * q.zxy - p.zxy * q.yzx; }                   \
    BUILTIN T##4 cross(T##4 p, T##4 q) { return (T##4)(cross(p.xyz, q.xyz), 0); }
FLOAT_AND_DOUBLE(SCALAR, CROSS)
BUILTIN half3 cross(half3 p, half3 q) { return __narrow(cross(__widen(p), __widen(q))); }
BUILTIN half4 cross(half4 p, half4 q) { return __narrow(cross(__widen(p), __widen(q))); }

//: __rescale
// For a vector whose squares add up to `sum`: a power of two that keeps them clear of overflow and
// underflow, and its inverse.
BUILTIN float __rescale(float sum, bool inverse) {
    float up = inverse ? 0x1p-100f : 0x1p100f, down = inverse ? 0x1p66f : 0x1p-66f;
    return sum < 0x1p-100f ? up : sum > FLT_MAX ? down : 1;
}
BUILTIN double __rescale(double sum, bool inverse) {
    double up = inverse ? 0x1p-600 : 0x1p600, down = inverse ? 0x1p514 : 0x1p-514;
    return sum < 0x1p-900 ? up : sum > DBL_MAX ? down : 1;
}
BUILTIN bool __needs_rescaling(float sum) { return (sum < 0x1p-100f) | (sum > FLT_MAX); }
BUILTIN bool __needs_rescaling(double sum) { return (sum < 0x1p-900) | (sum > DBL_MAX); }

//: __norm
#define NORM(n, T, S)                                                                              \
    BUILTIN T __norm(T##n p) {                                                                     \
        T sum = __inner(p, p);                                                                     \
        if (RARELY(__needs_rescaling(sum))) {                                                      \
            p *= __rescale(sum, false);                                                            \
            return sqrt(__inner(p, p)) * __rescale(sum, true);                                     \
        }                                                                                          \
        return sqrt(sum);                                                                          \
    }
#define HALF_NORM(n, T, S)                                                                         \
    BUILTIN half __norm(half##n p) { return sqrt(__inner(__widen(p), __widen(p))); }
FLOAT_AND_DOUBLE(GEOMETRIC_SIZES, NORM)
GEOMETRIC_SIZES(HALF_NORM, , , )

//: length
#define LENGTH(n, T, S)                                                                            \
    BUILTIN T length(T##n p) { return __norm(p); }
REAL_TYPES(GEOMETRIC_SIZES, LENGTH)

//: distance
#define DISTANCE(n, T, S)                                                                          \
    BUILTIN T distance(T##n p, T##n q) { return __norm(p - q); }
REAL_TYPES(GEOMETRIC_SIZES, DISTANCE)

//: normalize
// If any lane is infinite, infinite lanes count as 1 and finite lanes as 0. A zero vector is
// returned unchanged.
#define NORMALIZE(n, T, S)                                                                         \
    BUILTIN T##n normalize(T##n p) {                                                               \
        T sum = __inner(p, p);                                                                     \
        if (RARELY(__needs_rescaling(sum))) {                                                      \
            p *= __rescale(sum, false);                                                            \
            T##n limit = p == (T)INFINITY ? (T##n)1 : p == -(T)INFINITY ? -(T##n)1 : p * 0;        \
            p = __inner(p, p) == (T)INFINITY ? limit : p;                                          \
            sum = __inner(p, p);                                                                   \
        }                                                                                          \
        return p * (1 / sqrt(sum == 0 ? 1 : sum));                                                 \
    }
#define HALF_NORMALIZE(n, T, S)                                                                    \
    BUILTIN half##n normalize(half##n p) { return __narrow(normalize(__widen(p))); }
FLOAT_AND_DOUBLE(GEOMETRIC_SIZES, NORMALIZE)
GEOMETRIC_SIZES(HALF_NORMALIZE, , , )

//: fast_length
#define FAST_LENGTH(n, T, S)                                                                       \
    BUILTIN T fast_length(T##n p) { return __quick_sqrt(__inner(p, p)); }
GEOMETRIC_SIZES(FAST_LENGTH, float, , )

//: fast_distance
#define FAST_DISTANCE(n, T, S)                                                                     \
    BUILTIN T fast_distance(T##n p, T##n q) { return fast_length(p - q); }
GEOMETRIC_SIZES(FAST_DISTANCE, float, , )

//: fast_normalize
#define FAST_NORMALIZE(n, T, S)                                                                    \
    BUILTIN T##n fast_normalize(T##n p) {                                                          \
        T sum = __inner(p, p);                                                                     \
        return p * (sum < FLT_MIN ? 1 : __quick_rsqrt(sum));                                       \
    }
GEOMETRIC_SIZES(FAST_NORMALIZE, float, , )
