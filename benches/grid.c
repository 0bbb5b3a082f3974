// Measures the fixed cost of spreading a grid over cores, against OpenMP's, and how it scales.
#include <omp.h>

#include "harness.h"

enum { GROUPS = 64, STEPS = 200000 };

static const char source[] = "void count(unsigned *slots, int group) { slots[group * 32]++; }\n"
                             "void churn(unsigned *slots, int steps, int group) {\n"
                             "    unsigned x = slots[group * 32];\n"
                             "    while (steps--) x = (x ^ x >> 13) * 1664525 + 1013904223;\n"
                             "    slots[group * 32] = x;\n"
                             "}\n";

static tg_device *device;
static tg_kernel *count_kernel, *churn_kernel;
static tg_buffer *slots;
static unsigned launches, regions, openmp_slots[64];

static void two_groups(long count) {
    tg_grid grid = tg_grid_1d(2, 1);
    tg_arg args[] = {tg_arg_buffer(slots), tg_arg_group_id(0)};
    for (long i = 0; i < count; i++, launches++) {
        check(tg_launch(NULL, count_kernel, &grid, args, 2));
        check(tg_sync(device));
    }
}

static void openmp_region(long count) {
    for (long i = 0; i < count; i++, regions++) {
#pragma omp parallel num_threads(2)
        openmp_slots[omp_get_thread_num() * 32]++;
    }
}

static void compute(long count) {
    tg_grid grid = tg_grid_1d(GROUPS, 1);
    tg_arg args[] = {tg_arg_buffer(slots), tg_arg_i32(STEPS), tg_arg_group_id(0)};
    check(tg_fill(NULL, slots, 0, GROUPS * 128, "", 1));
    for (long i = 0; i < count; i++)
        check(tg_launch(NULL, churn_kernel, &grid, args, 3));
    check(tg_sync(device));
}

static void verify_slots(int groups, unsigned expected) {
    unsigned values[GROUPS * 32];
    check(tg_read(slots, 0, values, sizeof values));
    for (int group = 0; group < groups; group++)
        REQUIRE(values[group * 32] == expected);
}

int main(void) {
    check(tg_configure("TGRT_THREADS", "2"));
    check(tg_device_open("CPU", &device));
    check(tg_compile(device, source, "count", NULL, &count_kernel));
    check(tg_compile(device, source, "churn", NULL, &churn_kernel));
    slots = zeroed(device, GROUPS * 128);

    measure("tgrt_two_groups", two_groups, 20000, 21);
    verify_slots(2, launches);

    unsigned churned = 0;
    for (int step = 0; step < STEPS; step++)
        churned = (churned ^ churned >> 13) * 1664525 + 1013904223;
    measure("compute_two_threads", compute, 1, 21);
    verify_slots(GROUPS, churned);
    check(tg_configure("TGRT_THREADS", "1"));
    measure("compute_one_thread", compute, 1, 21);
    verify_slots(GROUPS, churned);

    // Measured last, because OpenMP's threads keep spinning afterwards.
    measure("openmp_region", openmp_region, 20000, 21);
    REQUIRE(openmp_slots[0] == regions && openmp_slots[32] == regions);
    return 0;
}
