#include <fenv.h>
#include <pthread.h>
#include <unistd.h>

void number(int *out, int group) { out[group] = group + 1; }

void store(float *out, float value) { *out = value; }

// Slow enough that a helper thread takes some of the groups.
void who(pthread_t *out, int group) {
    out[group] = pthread_self();
    usleep(1000);
}

// Stores 1 if the arithmetic is IEEE's default. Each line would trap if its exception were
// unmasked.
void default_float_mode(int *out, int group) {
    volatile float tiny = 0x1p-126f, one = 1, zero = 0;
    volatile float denormal = tiny / 2, infinity = one / zero, nan = zero / zero;
    volatile float down = one + 0x1p-25f, up = one + 0x1.8p-24f;
    volatile long double wide = (long double)one / zero;
    out[group] = denormal * 2 == tiny && infinity > one && nan != nan && down == 1 && up > 1 &&
                 wide > one && fegetround() == FE_TONEAREST;
    usleep(200);
}

void round_upward(int *out, int group) {
    out[group] = fesetround(FE_UPWARD) == 0;
    usleep(200);
}

void deep_stack(int *out, int group) {
    volatile char frame[8 << 20];
    for (int at = sizeof frame - 1; at >= 0; at -= 4096) {
        frame[at] = 1;
    }
    out[group] = frame[4095];
}

// Sets `started`, and never returns.
void endless(volatile int *started) {
    for (;;) {
        *started = 1;
        usleep(100);
    }
}
