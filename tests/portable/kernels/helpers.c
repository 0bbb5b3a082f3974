// C for which compilers call helper functions. The kernel stores the line of a failed check, or 0.

#include <stdint.h>

#define CHECK(condition)                                                                           \
    if (!(condition)) {                                                                            \
        return __LINE__;                                                                           \
    }
// A value that the compiler cannot fold.
#define V(type, ...) (*(volatile type *)&(type){__VA_ARGS__})

#ifdef __hexagon__
typedef _BitInt(128) wide;
typedef unsigned _BitInt(128) unsigned_wide;
typedef __fp16 half;
#else
typedef __int128 wide;
typedef unsigned __int128 unsigned_wide;
typedef _Float16 half;
#endif

static int integers(void) {
    wide big = (wide)1 << 100, product;
    int64_t small;
    CHECK(V(wide, -big - 5) / V(wide, big >> 10) == -1024 &&
          V(wide, -big - 5) % V(wide, 1 << 20) == -5);
    CHECK(V(unsigned_wide, -1) / V(unsigned_wide, big) == (1 << 28) - 1);
    CHECK((double)V(wide, -big) == -0x1p100 && (float)V(unsigned_wide, big) == 0x1p100f);
    CHECK((wide)V(double, -0x1p100) == -big && (unsigned_wide)V(float, 0x1p100f) == big);
    CHECK(!__builtin_mul_overflow(V(wide, big + 1), V(wide, -3), &product) &&
          product + big + big + big == -3);
    CHECK(__builtin_mul_overflow(V(wide, big), V(wide, 1 << 27), &product));
    CHECK(__builtin_mul_overflow(V(int64_t, 1ll << 62), V(int64_t, 2), &small));
    CHECK(V(int64_t, -1ll << 40) / V(int64_t, 1000) == -1099511627);
    CHECK(__builtin_popcountll(V(int64_t, -2)) == 63 && __builtin_parityll(V(int64_t, 7)));
    CHECK(__builtin_ffsll(V(int64_t, 1ll << 40)) == 41 && __builtin_clrsbll(V(int64_t, 1)) == 62);
    return 0;
}

static int floats(void) {
    int power;
    CHECK(__builtin_powi(V(double, 2), V(int, -3)) == 0.125);
    CHECK(__builtin_powil(V(long double, 3), V(int, 3)) == 27);
    CHECK(__builtin_fabsl(__builtin_sqrtl(V(long double, 9)) - 3) < 1e-9);
    CHECK(__builtin_floorl(V(long double, 2.5)) == 2);
    CHECK(__builtin_frexp(V(double, -48), &power) == -0.75 && power == 6);
    float angle = V(float, -1);
    CHECK(__builtin_fabsf(__builtin_sinf(angle) / __builtin_cosf(angle) + 1.5574077f) < 1e-5f);
    _Complex double z = V(_Complex double, __builtin_complex(3.0, 4.0));
    _Complex float w = V(_Complex float, __builtin_complex(0.0f, 2.0f));
    CHECK(__real__(z * z) == -7 && __imag__(z / w) == -1.5 && __real__(w * w) == -4);
    CHECK(V(half, V(double, 0.1)) == 0x1.998p-4f && V(half, V(long double, -1e-7)) == -0x1p-23f);
#if !defined __hexagon__ && __clang_major__ >= 22
    // Only the last bit of each keeps it from being a tie.
    CHECK((float)(__bf16)V(long double, 0x1.0100000000000002p0L) == 0x1.02p0f);
#ifdef __x86_64__
    CHECK((float)(__bf16)V(__float128, -0x1.0100000000000000000000000001p0Q) == -0x1.02p0f);
#endif
#endif
    return 0;
}

static int atomics(void) {
    struct triple {
        int64_t a, b, c;
    } object = {1, 2, 3}, next = {4, 5, 6}, seen;
    __atomic_exchange(&object, &next, &seen, __ATOMIC_SEQ_CST);
    CHECK(seen.c == 3 && !__atomic_compare_exchange(&object, &seen, &next, 0, 5, 5) && seen.c == 6);
    next.c = 7;
    CHECK(__atomic_compare_exchange(&object, &seen, &next, 0, 5, 5));
    __atomic_load(&object, &seen, __ATOMIC_SEQ_CST);
    CHECK(seen.c == 7);
    volatile _Atomic float total = 1;
    CHECK((total *= V(float, 2.5f)) == 2.5f);
    return 0;
}

static int strings(void) {
    char copy[16];
    const char *volatile text = "kernel";
    CHECK(!__builtin_strcmp(__builtin_strcpy(copy, text), text) && __builtin_strlen(copy) == 6);
    CHECK(__builtin_strncmp(text, "kerosene", V(int, 4)) < 0 &&
          !__builtin_memcmp(copy, text, V(int, 7)));
    CHECK(__builtin_strchr(text, 'n') == text + 3 && !__builtin_memchr(text, 'l', V(int, 5)));
    return 0;
}

static int processor(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    CHECK(__builtin_cpu_supports("sse2") &&
          !(__builtin_cpu_is("amd") && __builtin_cpu_is("intel")));
    // These two features are stored in different runtime variables. No processor has both AVX-512
    // and XOP.
#ifdef __AVX2__
    CHECK(__builtin_cpu_supports("avx2"));
#endif
#if __clang_major__ >= 19 || __GNUC__ >= 12
    CHECK(__builtin_cpu_supports("x86-64"));
#endif
    CHECK(!(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("xop")));
#elif defined __aarch64__ && __clang_major__ >= 19
    CHECK(__builtin_cpu_supports("simd"));
#endif
    return 0;
}

void k(int *failed_line) {
    *failed_line = integers() ?: floats() ?: atomics() ?: strings() ?: processor();
}
