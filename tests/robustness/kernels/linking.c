// Everything in ordinary C that needs a relocation. `k` stores 0, or the line of a failed check.
// It is launched with `one` = 1, which keeps the compiler from working out the answers.

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define EXPECT(condition)                                                                          \
    if (!(condition))                                                                              \
    return __LINE__

struct large {
    int values[5000];
};

int tentative[100];
int initialised = 40;
int *pointer_to_data = &initialised;
static struct large zeroed, copied;
static _Alignas(4096) char page[16];
static const short primes[] = {2, 3, 5, 7, 11};
static const char *const words[] = {"zero", "one", "three"};
static float (*const imported[])(float) = {floorf, ceilf};
extern int absent(void) __attribute__((weak));

NOINLINE int twice(int x) { return 2 * x; }
NOINLINE static int negate(int x) { return -x; }
static int (*operations[])(int) = {twice, negate};

NOINLINE static int jump(int which, int x) {
    switch (which) {
    case 0:
        return twice(x) + 1;
    case 1:
        return negate(x) * 3;
    case 2:
        return x << 4;
    case 3:
        return twice(negate(x));
    case 4:
        return x / 7;
    case 5:
        return x ^ 0x55;
    case 6:
        return twice(x) * x;
    case 7:
        return x % 5;
    default:
        return 0;
    }
}

static int descending(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }

static int check_data(int one) {
    EXPECT(tentative[99 * one] == 0 && zeroed.values[4999 * one] == 0);
    tentative[one] = 2;
    *pointer_to_data += tentative[1];
    EXPECT(initialised == 42);
    EXPECT(primes[3 + one] == 11);
    EXPECT(strlen(words[one + 1]) == 5);
    char *volatile address = page;
    EXPECT((uintptr_t)address % 4096 == 0);
    zeroed.values[4000 + one] = 9;
    copied = zeroed;
    EXPECT(copied.values[4002 - one] == 9);
    return 0;
}

static int check_calls(int one) {
    static const int jumps[] = {29, -42, 224, -28, 2, 91, 392, 4, 0};
    for (int i = 0; i < 9 * one; i++)
        EXPECT(jump(i, 14) == jumps[i]);
    EXPECT(operations[one - 1](4) == 8 && operations[one](4) == -4);
    EXPECT(imported[one](1.5f) == 2);
    EXPECT(floorf(-1.5f * one) == -2 && truncf(-1.5f * one) == -1);
    // A product that was rounded before the addition would give 0.
    EXPECT(fmaf(one + 0x1p-12f, one + 0x1p-12f, -1 - 0x1p-11f) == 0x1p-24f);
    EXPECT(fabs(exp(one) - 2.718281828459045) < 1e-15);
    EXPECT(((__int128)one << 100) / (((__int128)one << 98) + one) == 3);
    int sorted[] = {one, 3, 2};
    qsort(sorted, 3, sizeof(int), descending);
    EXPECT(sorted[0] == 3 && sorted[2] == 1);
    EXPECT(!absent);
    return 0;
}

void k(int *out, int one) {
    int line = check_data(one);
    *out = line ? line : check_calls(one);
}
