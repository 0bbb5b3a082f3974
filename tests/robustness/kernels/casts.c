// Conversions for which a baseline processor calls a helper. Each stores the bits of its result.

#define CAST(name, From, To)                                                                       \
    void name(int *out, From value) {                                                              \
        To result = (To)value;                                                                     \
        *out = 0;                                                                                  \
        __builtin_memcpy(out, &result, sizeof result);                                             \
    }

CAST(float_to_half, float, _Float16)
CAST(double_to_half, double, _Float16)
CAST(half_to_float, _Float16, float)

#if __clang_major__ >= 17 || __GNUC__ >= 13
CAST(float_to_bfloat, float, __bf16)
CAST(bfloat_to_float, __bf16, float)
#endif
