// Reports the header's value and the compiler's version.

#include "value.h"

#ifndef __clang_major__
#define __clang_major__ (-__GNUC__)
#endif

void report(int *out) {
    out[0] = VALUE;
    out[1] = __clang_major__;
}
