// Code that needs each kind of relocation, and names that collide with those of libtgrt's support
// code.

typedef long long i64;

static int calls;
int step = 10;
static const char *const names[] = {"zero", "one", "two"};

static int twice(int x) { return 2 * x; }
__attribute__((noinline)) int negated(int x) { return -x; }
static int (*volatile const functions[])(int) = {twice, negated};

void counter(i64 *out) { *out = calls += step++; }
void tables(i64 *out, int i) { *out = functions[i](names[i + 1][0]); }

void jump(i64 *out, int i) {
    switch (i) {
    case 0:
        *out += 3;
        break;
    case 1:
        *out *= 5;
        break;
    case 2:
        *out ^= 9;
        break;
    case 3:
        *out /= step;
        break;
    case 4:
        *out <<= 4;
        break;
    case 5:
        *out -= 100;
    }
}

void atomics(_Atomic i64 *out) { *out += 2, *out *= 3; }
void same_twice(i64 *out, i64 *again) { *out = 5, *again += 1; }

void entry(i64 *out) { *out = 1; }
void memset(i64 *out) { *out = 2; }
void add(i64 *out) { *out = (double)*out + 1; }
void check(i64 *out) { *out = 4; }
void oddly_named(i64 *out) __asm__("a name; with */ \"marks\"");
void oddly_named(i64 *out) { *out = 5; }
