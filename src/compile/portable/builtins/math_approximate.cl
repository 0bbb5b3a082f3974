// Float functions that trade accuracy and special cases for speed: the `native_` and `half_`
// functions, and the code behind the ordinary ones when the build options relax them.
//
// A `__quick_` function uses a GPU's approximate instruction, or else a polynomial. It may treat a
// subnormal number as 0.

//: __quick_divide __quick_recip __quick_sqrt
#if defined(__NVPTX__)
BUILTIN float __quick_divide(float x, float y) { return __nvvm_div_approx_f(x, y); }
BUILTIN float __quick_sqrt(float x) { return __nvvm_sqrt_approx_f(x); }
#elif defined(__AMDGCN__)
BUILTIN float __quick_divide(float x, float y) { return x * __builtin_amdgcn_rcpf(y); }
BUILTIN float __quick_sqrt(float x) { return __builtin_amdgcn_sqrtf(x); }
#else
BUILTIN float __quick_divide(float x, float y) { return x / y; }
BUILTIN float __quick_sqrt(float x) { return __builtin_sqrtf(x); }
#endif
BUILTIN float __quick_recip(float x) { return __quick_divide(1, x); }

//: __quick_rsqrt
#if defined(__NVPTX__)
BUILTIN float __quick_rsqrt(float x) { return __nvvm_rsqrt_approx_f(x); }
#elif defined(__AMDGCN__)
BUILTIN float __quick_rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }
#elif defined(__x86_64__)
// With the pragma, LLVM refines the processor's estimate by a step of Newton's method. That step
// would give NaN for 0.
BUILTIN float __estimate_rsqrt(float x) {
#pragma float_control(precise, off)
    return 1 / __builtin_sqrtf(x);
}
BUILTIN float __quick_rsqrt(float x) { return __estimate_rsqrt(FLT_MIN > x ? FLT_MIN : x); }
#else
BUILTIN float __quick_rsqrt(float x) { return 1 / __builtin_sqrtf(x); }
#endif

//: __quick_exp2
#if defined(__NVPTX__)
BUILTIN float __quick_exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }
#elif __has_builtin(__builtin_amdgcn_exp2f)
BUILTIN float __quick_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
#elif defined(__AMDGCN__)
BUILTIN float __quick_exp2(float x) { return __builtin_exp2f(x); }
#elif defined(__SSE4_1__) || defined(__aarch64__)
// The polynomial is 2^r for 0 <= r <= 1. At the ends of the range, the power of two has the bits of
// 0 and of infinity.
BUILTIN float __quick_exp2(float x) {
    x = __between(x, -127.0f, 128.0f);
    float whole = __builtin_floorf(x), r = x - whole;
    float series =
        EVEN_ODD(r, (0.6931513f, 0.055799514f, 0.0018669525f), (0.2401646f, 0.009017481f));
    return __mad(series, r, 1.0f) * as_float(as_uint(whole + (0x1.8p23f + 127)) << 23);
}
#else
// These targets have no instruction for `floor`.
BUILTIN float __quick_exp2(float x) { return __exp2(x); }
#endif

//: __quick_exp{B:,10}
#define LOG2_OF_BASE M_LOG2E_F
#define LOG2_OF_BASE10 3.321928f
BUILTIN float __quick_exp$B(float x) { return __quick_exp2(x * LOG2_OF_BASE$B); }

//: __short_log2
// log2 of a positive, normal x. It is about -127 for 0. The polynomial is log2(1 + f) / f, within
// 2^-19.
BUILTIN float __short_log2(float x) {
    int n;
    float f = __split_normal(x, M_SQRT1_2_F, &n) - 1;
    return __mad(f,
                 EVEN_ODD(f, (1.4426965f, 0.48062646f, 0.29570472f, 0.17159633f),
                          (-0.72136354f, -0.35937274f, -0.26931202f)),
                 (float)n);
}

//: __quick_log2
#if defined(__NVPTX__)
BUILTIN float __quick_log2(float x) { return __nvvm_lg2_approx_ftz_f(x); }
#elif __has_builtin(__builtin_amdgcn_logf)
BUILTIN float __quick_log2(float x) { return __builtin_amdgcn_logf(x); }
#elif defined(__AMDGCN__)
BUILTIN float __quick_log2(float x) { return __builtin_log2f(x); }
#else
BUILTIN float __quick_log2(float x) { return __short_log2(x); }
#endif

//: __quick_{F:sin,cos}
#if defined(__NVPTX__)
BUILTIN float __quick_$F(float x) { return __nvvm_$F_approx_f(x); }
#elif defined(__AMDGCN__)
// The instruction takes a number of turns, which on older GPUs must be under 256.
BUILTIN float __quick_$F(float x) {
    return __builtin_amdgcn_$Ff(__builtin_amdgcn_fractf(x * (M_1_PI_F / 2)));
}
#else
#define IS_COSINE_sin false
#define IS_COSINE_cos true
BUILTIN float __quick_$F(float x) {
    uint flip;
    float n = __nearest_zero(x, IS_COSINE_$F, &flip);
    return __sine_near_zero(__mad(n, -0.00023968617f, __mad(n, -0x1.921p0f, x)), flip);
}
#endif

//: __quick_tan
BUILTIN float __quick_tan(float x) { return __quick_divide(__quick_sin(x), __quick_cos(x)); }

//: __quick_log{B:,10}
#define LOG_OF_TWO M_LN2_F
#define LOG_OF_TWO10 0.30103f
BUILTIN float __quick_log$B(float x) { return __quick_log2(x) * LOG_OF_TWO$B; }

//: native_{F:cos,exp,exp2,exp10,log,log2,log10,recip,rsqrt,sin,sqrt,tan}
BUILTIN float native_$F(float x) { return __quick_$F(x); }
LANEWISE_1(native_$F, float, float)

//: native_divide
BUILTIN float native_divide(float x, float y) { return __quick_divide(x, y); }
LANEWISE_2(native_divide, float, float, float)

//: native_powr
BUILTIN float native_powr(float x, float y) { return __quick_exp2(y * __quick_log2(x)); }
LANEWISE_2(native_powr, float, float, float)
