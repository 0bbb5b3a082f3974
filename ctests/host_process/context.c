// Kernels get the default floating-point mode and a large stack, and the application keeps its own.

#include <fenv.h>
#include <limits.h>
#include <pthread.h>

#include "host.h"

#ifdef __x86_64__
#include <xmmintrin.h>

static uint64_t float_mode(void) {
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (uint64_t)x87 << 32 | (_mm_getcsr() & ~_MM_EXCEPT_MASK);
}

static void flush_to_zero(void) { _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON); }
#else
static uint64_t float_mode(void) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
}

static void flush_to_zero(void) { __asm__ volatile("msr fpcr, %0" ::"r"(float_mode() | 1 << 24)); }
#endif

// Runs a kernel with one group and with many, on this thread and on workers. Each group must store
// 1.
static void check_everywhere(const char *entry) {
    CHECK_OK(tg_configure("TGRT_THREADS", "3"));
    tg_device *device = open_cpu();
    tg_kernel *probe = kernel(device, entry);
    for (int round = 0; round < 4; round++) {
        int results[GROUPS], groups = round % 2 ? GROUPS : 1;
        tg_buffer *out = zeroed(device, sizeof results);
        launch(NULL, probe, out, groups);
        CHECK_OK(round < 2 ? tg_sync(device) : tg_sync_timeout(device, TG_FOREVER / 4));
        CHECK_OK(tg_read(out, 0, results, sizeof results));
        for (int group = 0; group < groups; group++) {
            CHECK_EQ(results[group], 1);
        }
    }
}

static void check_float_argument(double value, uint32_t expected_bits) {
    tg_device *device = open_cpu();
    uint32_t bits;
    tg_buffer *out = zeroed(device, sizeof bits);
    tg_arg args[] = {tg_arg_buffer(out), tg_arg_f64(value)};
    args[1].kind = TG_ARG_F32;
    CHECK_OK(tg_launch(NULL, kernel(device, "store"), NULL, args, COUNT(args)));
    CHECK_OK(tg_read(out, 0, &bits, sizeof bits));
    CHECK_EQ(bits, expected_bits);
}

static void check_under_the_hosts_mode(void) {
    uint64_t mode = float_mode();
    CHECK_OK(tg_configure("TGRT_TRACE", "trace.json"));
    CHECK_OK(tg_configure("TGRT_COMPILE_TIMEOUT", "99.9"));
    check_everywhere("default_float_mode");
    use_everything();
    // The smallest subnormal, a value that rounds down to 1, and a value that overflows to
    // infinity.
    check_float_argument(0x1p-149, 1);
    check_float_argument(0x1.0000001p0, 0x3f800000);
    check_float_argument(1e300, 0x7f800000);
    CHECK_EQ(float_mode(), mode);
}

CASE(the_host_may_flush_to_zero, 0) {
    flush_to_zero();
    check_under_the_hosts_mode();
}

CASE(the_host_may_round_upward, 0) {
    CHECK_EQ(fesetround(FE_UPWARD), 0);
    check_under_the_hosts_mode();
}

// Most Arm processors cannot trap, and then this changes nothing.
CASE(the_host_may_unmask_traps, 0) {
    feenableexcept(FE_ALL_EXCEPT);
    check_under_the_hosts_mode();
}

CASE(a_kernel_that_changes_the_mode_does_not_change_the_hosts, 0) {
    uint64_t mode = float_mode();
    check_everywhere("round_upward");
    CHECK_EQ(float_mode(), mode);
    check_everywhere("default_float_mode");
}

static void *work_on_a_small_stack(void *unused) {
    check_everywhere("deep_stack");
    use_everything();
    return unused;
}

CASE(a_thread_with_a_small_stack_may_do_everything, 0) {
    // glibc allows no less than 128 KiB on aarch64.
    size_t size = PTHREAD_STACK_MIN > 64 << 10 ? PTHREAD_STACK_MIN : 64 << 10;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK_EQ(pthread_attr_setstacksize(&attributes, size), 0);
    CHECK_EQ(pthread_create(&thread, &attributes, work_on_a_small_stack, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}
