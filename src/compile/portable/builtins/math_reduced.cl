// The `half_` functions, which take floats. They are good to 8192 ulp and may treat a subnormal
// number as 0, but unlike the `native_` ones they keep every special case.

//: half_{F:exp,exp2,exp10,recip,sqrt}
BUILTIN float half_$F(float x) { return __quick_$F(x); }
LANEWISE_1(half_$F, float, float)

//: half_{F:cos,sin}
// These take angles up to 2^16.
#define IS_COSINE_sin false
#define IS_COSINE_cos true
BUILTIN float half_$F(float x) { return HAS_FMA ? __wave(x, IS_COSINE_$F) : $F(x); }
LANEWISE_1(half_$F, float, float)

//: half_tan
BUILTIN float half_tan(float x) { return __quick_divide(half_sin(x), half_cos(x)); }
LANEWISE_1(half_tan, float, float)

//: half_rsqrt
BUILTIN float half_rsqrt(float x) {
    return ITEMS_ARE_THREADS ? __quick_rsqrt(x) : 1 / __builtin_sqrtf(x);
}
LANEWISE_1(half_rsqrt, float, float)

//: half_divide
BUILTIN float half_divide(float x, float y) { return x / y; }
LANEWISE_2(half_divide, float, float, float)

//: __reduced_log2
BUILTIN float __reduced_log2(float x) {
    return __log_cases(__abs(x) < FLT_MIN ? 0 : x, __short_log2(x));
}

//: half_log{B:,2,10}
#define LOG_OF_TWO M_LN2_F
#define LOG_OF_TWO2 1
#define LOG_OF_TWO10 0.30103f
BUILTIN float half_log$B(float x) { return __reduced_log2(x) * LOG_OF_TWO$B; }
LANEWISE_1(half_log$B, float, float)

//: half_powr
BUILTIN float half_powr(float x, float y) { return __quick_exp2(y * __reduced_log2(x)); }
LANEWISE_2(half_powr, float, float, float)
