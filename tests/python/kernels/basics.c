// The kernels of the Python package's tests.

#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32
#include <time.h>

// Windows' C runtime has no `usleep`. Its `clock` counts whole milliseconds, so the one that is
// under way does not count towards the wait.
static void usleep(int microseconds) {
    for (clock_t end = clock() + microseconds / 1000; clock() <= end;) {
    }
}
#else
#include <unistd.h>
#endif

void scale(float *x, float a, int n) {
    for (int i = 0; i < n; i++)
        x[i] *= a;
}

void first(float *out, const float *x) { *out = x ? *x : -1; }

void number_groups(int *out, int x, int y, int width) { out[y * width + x] = 10 * y + x + 1; }

void spin(volatile int *stop) {
    while (!*stop)
        usleep(1000);
}

void slow_increment(int *x, int microseconds) {
    usleep(microseconds);
    ++*x;
}

#define STORE(name, type)                                                                          \
    void store_##name(type *out, type value) { *out = value; }

STORE(bool, bool)
STORE(int8, int8_t)
STORE(uint8, unsigned char)
STORE(int16, short)
STORE(uint16, unsigned short)
STORE(int32, int)
STORE(uint32, unsigned)
STORE(int64, long long)
STORE(uint64, uint64_t)
STORE(float16, _Float16)
STORE(float32, float)
STORE(float64, double)
