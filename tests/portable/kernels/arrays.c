// Variable-length arrays beside an aligned one, with more live values than there are registers.

__attribute__((noinline)) static unsigned sum(const unsigned *values, int count) {
    unsigned total = 0;
    for (int i = 0; i < count; i++) {
        total += values[i];
    }
    return total;
}

#define EACH(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
#define LOAD(i) unsigned kept##i = in[i] * (i % 2 ? a : b);
#define USE(i) total = 3 * total + sum(variable, kept##i & 7) + kept##i;

__attribute__((noinline)) static unsigned mix(const unsigned *in, int count, int a, int b) {
    EACH(LOAD)
    _Alignas(128) unsigned fixed[64];
    unsigned variable[count];
    for (int i = 0; i < 64; i++) {
        fixed[i] = in[i] + a;
    }
    for (int i = 0; i < count; i++) {
        variable[i] = in[i] * b + fixed[i % 64];
    }
    unsigned total = sum(variable, count) + sum(fixed, 64);
    EACH(USE)
    return total + a + b + count;
}

// Together the rounds take more than the whole stack, unless each gives its memory back.
void k(unsigned *out, const unsigned *in, int count, int a, int b) {
    for (int round = 0; round < 40; round++) {
        unsigned scoped[count << 10];
        scoped[0] = mix(in, count, a, b + round);
        *out += sum(scoped, 1);
    }
}
