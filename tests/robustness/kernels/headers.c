// Uses the headers that kernels commonly include, and stores 42.

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define TIMES(a, b)                                                                                \
    ((a) * /* The macro goes on past a line's end, however that is written. */                     \
     (b))

void k(int32_t *out) {
    static atomic_int count = 5;
    char digits[CHAR_BIT];
    atomic_fetch_add(&count, true);
    snprintf(digits, sizeof digits, "%d", 1000000 * count);
    *out = TIMES(strlen(digits), lrintf(sqrtf(count * count) + FLT_EPSILON));
}
