// Each kernel uses one part of the C runtime. It stores 0, or the line of the first failed check.
// The `volatile` values keep the compiler from computing the results itself.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) (*out = *out ? *out : (condition) ? 0 : __LINE__)
#define NEAR(value, expected) CHECK(fabs((double)(value) - (expected)) < 1e-5)

static volatile float half = 0.5f;
static volatile int three = 3;

void mathematics(int *out) {
    *out = 0;
    const float x = half;
    int exponent;
    NEAR(sinf(x) * cosf(x), 0.4207355);
    NEAR(sin(x) * cos(x), 0.4207355);
    NEAR(expf(x) + logf(x) + tanhf(x) + erff(x), 1.9381911);
    NEAR(powf(x, three) + hypotf(three, 8 * x), 5.125);
    NEAR(ldexpf(x, three) + frexpf(24 * x, &exponent), 4.75);
    NEAR(sinl(x) + sqrtl(8 * x) + fmodl(7 * x, 1), 2.9794255);
    NEAR(__builtin_powif(x, three), 0.125);
    CHECK(exponent == 4 && lroundf(-5 * x) == -3 && floorf(-x) == -1 && !isnan(x));
    float (*volatile address)(float) = cbrtf;
    NEAR(address(16 * x), 2);
}

void wide_numbers(int *out) {
    *out = 0;
    const __int128 big = (__int128)three << 100;
    CHECK(-big / three == -((__int128)1 << 100) && (big + 2) % three == 2);
    CHECK((unsigned __int128)big / three == (__int128)1 << 100);
    CHECK((double)big == 0x3p100 && (float)big == 0x3p100f && (__int128)(half * 0x6p100) == big);
    const double _Complex z = __builtin_complex(2.0 * half, 1.0 * three), w = z * z / (z + 1);
    NEAR(__real__ w + 10 * __imag__ w, 362.0 / 13);
    const float _Complex infinite = __builtin_complex(INFINITY * half, INFINITY * half);
    CHECK(isinf(__real__(infinite * __builtin_complex(half, 0 * half))));
    CHECK((float _Complex)z / infinite == 0);
}

void halves(int *out) {
    *out = 0;
    volatile _Float16 from_float = 5 * half, from_double = 0.25 * three;
    CHECK((float)from_float == 2.5f && (double)from_double == 0.75);
}

static int compare(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }

void text(int *out) {
    *out = 0;
    char *line = malloc(64);
    CHECK(snprintf(line, 64, "%d %.1f %s %lld %.2f", three, half, "a", 1LL << 40, 0.25) == 26);
    CHECK(strcmp(line, "3 0.5 a 1099511627776 0.25") == 0);
    CHECK(snprintf(line, three, "%d", 1000 * three) == 4 && strlen(line) == 2);
    sprintf(line, "%.1f%d", half, three);
    qsort(line, 4, 1, compare);
    CHECK(memcmp(line, ".035", three + 2) == 0);
    free(line);
}

void large_frames(int *out) {
    *out = 0;
    volatile char fixed[4 << 20], variable[three << 20];
    fixed[three] = 1, variable[three] = 2;
    CHECK(fixed[three] + variable[three] == 3);
}
