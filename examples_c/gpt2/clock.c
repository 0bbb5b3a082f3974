#define _POSIX_C_SOURCE 199309L /* clock_gettime */

#include "clock.h"

#include <time.h>

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}
