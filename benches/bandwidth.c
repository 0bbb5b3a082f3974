// Measures the memory read bandwidth of all cores together, which limits a model's decoding speed.
#include "harness.h"

enum { GROUPS = 64, GROUP_WORDS = 2 << 20 };

static const char source[] =
    "void sum(unsigned *sums, const unsigned *words, long count, long group) {\n"
    "    const unsigned *w = words + group * count;\n"
    "    unsigned total = 0;\n"
    "    for (long i = 0, q = count / 4; i < q; i++) total += w[i] + w[i + q] + w[i + 2 * q] + w[i "
    "+ 3 * q];\n"
    "    sums[group] = total;\n"
    "}\n";

static tg_kernel *kernel;
static tg_buffer *sums, *words;

static void read_all(long bytes) {
    tg_grid grid = tg_grid_1d(GROUPS, 1);
    tg_arg args[] = {tg_arg_buffer(sums), tg_arg_buffer(words), tg_arg_i64(bytes / 4 / GROUPS),
                     tg_arg_group_id(0)};
    unsigned totals[GROUPS];
    check(tg_launch(NULL, kernel, &grid, args, 4));
    check(tg_read(sums, 0, totals, sizeof totals));
    for (int group = 0; group < GROUPS; group++)
        REQUIRE(totals[group] == GROUP_WORDS);
}

int main(void) {
    const long bytes = 4L * GROUPS * GROUP_WORDS;
    tg_device *device;
    check(tg_device_open("CPU", &device));
    check(tg_compile(device, source, "sum", NULL, &kernel));
    sums = zeroed(device, 4 * GROUPS);
    words = zeroed(device, bytes);
    check(tg_fill(NULL, words, 0, bytes, &(unsigned){1}, 4));
    measure("read_ns_per_byte", read_all, bytes, 21);
    return 0;
}
