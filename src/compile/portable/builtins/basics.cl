// Macros that every other section may use. library.rs explains sections.

//: *
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define BUILTIN static inline __attribute__((overloadable, always_inline))
// Starts a block in which a multiplication and an addition may become one operation.
#define FUSED _Pragma("OPENCL FP_CONTRACT ON")

// A rare case is kept off the common path, and a long one out of line. A GPU has no cheap calls.
#define RARELY(condition) __builtin_expect(condition, false)
#if defined(__NVPTX__) || defined(__AMDGCN__)
#define RARE BUILTIN
#else
#define RARE static __attribute__((overloadable, noinline, cold, const))
#endif

// Expands `DEFINE(n, ...)` for each width of vector that the source may use. library.rs defines
// WIDEST.
#define TO_WIDTH_4(DEFINE, ...) DEFINE(2, __VA_ARGS__) DEFINE(3, __VA_ARGS__) DEFINE(4, __VA_ARGS__)
#if WIDEST > 4
#define EACH_WIDTH(DEFINE, ...)                                                                    \
    TO_WIDTH_4(DEFINE, __VA_ARGS__) DEFINE(8, __VA_ARGS__) DEFINE(16, __VA_ARGS__)
#elif WIDEST > 1
#define EACH_WIDTH TO_WIDTH_4
#else
#define EACH_WIDTH(...)
#endif

// The vector forms of a scalar function of one, two or three arguments, which work lane by lane:
// LANEWISE_2(ldexp, float, float, int) has the name, the result's type and the arguments'.
#define LANEWISE_1(...) EACH_WIDTH(LANES_1, __VA_ARGS__)
#define LANEWISE_2(...) EACH_WIDTH(LANES_2, __VA_ARGS__)
#define LANEWISE_3(...) EACH_WIDTH(LANES_3, __VA_ARGS__)
#define LANES(n, R, value)                                                                         \
    R##n lanes;                                                                                    \
    _Pragma("unroll") for (int i = 0; i < n; i++) { lanes[i] = value; }                            \
    return lanes;
#define LANES_1(n, f, R, A)                                                                        \
    BUILTIN R##n f(A##n a) { LANES(n, R, f(a[i])) }
#define LANES_2(n, f, R, A, B)                                                                     \
    BUILTIN R##n f(A##n a, B##n b) { LANES(n, R, f(a[i], b[i])) }
#define LANES_3(n, f, R, A, B, C)                                                                  \
    BUILTIN R##n f(A##n a, B##n b, C##n c) { LANES(n, R, f(a[i], b[i], c[i])) }
