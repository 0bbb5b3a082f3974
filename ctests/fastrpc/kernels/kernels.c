void add(int *total, int step) { *total += step; }

void subtract(int *out, const int *left, const int *right) { *out = *left - *right; }

void widen(long long *out, int word, long long wide, float real) {
    out[0] = word;
    out[1] = wide;
    out[2] = (int)real;
}

void count(volatile int *total, int steps) {
    while (steps--) {
        ++*total;
    }
}

void add_and_crash(volatile int *total, int address) {
    ++*total;
    *(volatile int *)address = 1;
}

void add_and_hang(volatile int *total, int step) {
    for (;;) {
        *total += step;
    }
}

#define FOURTEEN                                                                                   \
    int *a, int *b, int *c, int *d, int *e, int *f, int *g, int *h, int *i, int *j, int *k,        \
        int *l, int *m, int *n

void fifteen(FOURTEEN, int *o) {
    int *all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o};
    for (int index = 0; index < 15; index++) {
        *all[index] = index + 1;
    }
}

void sixteen(FOURTEEN, int *o, int *p) {}
