// compile_c CLANG FILE: the time from uncached C source to kernels that can be launched,
// alternating with runs of CLANG that make an object of the same file. FILE defines `saxpy`.
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "harness.h"

enum { BATCH = 20, MOST_TEXT = 1 << 12 };

extern char **environ;

static char *clang, *path, text[MOST_TEXT / 2];
static tg_device *device;
static tg_kernel *kernels[BATCH];
static char names[BATCH][32], sources[BATCH][MOST_TEXT];

// Makes `count` copies of the kernel, each with a new name so that it misses the cache.
static void write_sources(int count) {
    static int made;
    for (int i = 0; i < count; i++) {
        snprintf(names[i], sizeof *names, "saxpy_%d", made++);
        snprintf(sources[i], sizeof *sources, "#define saxpy %.31s\n%s#undef saxpy\n", names[i],
                 text);
    }
}

static void check_kernels(int count) {
    for (int i = 0; i < count; i++) {
        float x = 3;
        tg_buffer *y = zeroed(device, sizeof x);
        tg_arg args[] = {tg_arg_buffer(y), tg_arg_buffer(y), tg_arg_f32(2), tg_arg_i32(1)};
        check(tg_write(y, 0, &x, sizeof x));
        check(tg_launch(NULL, kernels[i], NULL, args, 4));
        check(tg_read(y, 0, &x, sizeof x));
        REQUIRE(x == 9);
        check(tg_free(y));
        check(tg_kernel_free(kernels[i]));
    }
}

static void compile_one(void) { check(tg_compile(device, sources[0], names[0], NULL, kernels)); }

static void compile_together(void) {
    static char joined[sizeof sources];
    joined[0] = 0;
    for (int i = 0; i < BATCH; i++)
        strcat(joined, sources[i]);
    tg_binary *binary;
    check(tg_binary_compile(device, NULL, &(const char *){joined}, 1, NULL, &binary));
    for (int i = 0; i < BATCH; i++)
        check(tg_kernel_load(device, binary, names[i], &kernels[i]));
    check(tg_binary_free(binary));
}

static void compile_apart(void) {
    const char *each[BATCH];
    tg_binary *binaries[BATCH];
    for (int i = 0; i < BATCH; i++)
        each[i] = sources[i];
    check(tg_binary_compile(device, NULL, each, BATCH, NULL, binaries));
    for (int i = 0; i < BATCH; i++) {
        check(tg_kernel_load(device, binaries[i], names[i], &kernels[i]));
        check(tg_binary_free(binaries[i]));
    }
}

static double time_compile(void (*compile)(void), int count) {
    write_sources(count);
    idle(100);
    double start = now();
    compile();
    double took = now() - start;
    check_kernels(count);
    return took;
}

static double time_spawns(int count) {
    char *argv[] = {clang, "-O3", "-march=native", "-c", path, "-o", "/dev/null", NULL};
    idle(100);
    double start = now();
    for (int i = 0; i < count; i++) {
        pid_t child;
        int status;
        REQUIRE(posix_spawn(&child, clang, NULL, NULL, argv, environ) == 0);
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    return now() - start;
}

// Changing this setting ends the idle compilers.
static void end_idle_compilers(void) { check(tg_configure("TGRT_HELPER_IDLE", NULL)); }

static void report(const char *name, double *samples, int count) {
    qsort(samples, (size_t)count, sizeof *samples, by_value);
    printf("%s %.0f\n", name, samples[count / 2]);
}

static void measure_single(void) {
    enum { RUNS = 21 };
    double first[RUNS], later[RUNS], spawn[RUNS];
    for (int run = 0; run < RUNS; run++) {
        end_idle_compilers();
        first[run] = time_compile(compile_one, 1);
        later[run] = time_compile(compile_one, 1);
        spawn[run] = time_spawns(1);
    }
    report("first", first, RUNS);
    report("later", later, RUNS);
    report("spawn", spawn, RUNS);
}

// Each batch starts with no compiler running.
static void measure_batches(void) {
    enum { RUNS = 5 };
    double together[RUNS], apart[RUNS], spawns[RUNS];
    for (int run = 0; run < RUNS; run++) {
        end_idle_compilers();
        together[run] = time_compile(compile_together, BATCH);
        end_idle_compilers();
        apart[run] = time_compile(compile_apart, BATCH);
        spawns[run] = time_spawns(BATCH);
    }
    report("together", together, RUNS);
    report("apart", apart, RUNS);
    report("spawns", spawns, RUNS);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    clang = argv[1], path = argv[2];
    FILE *file = fopen(path, "r");
    REQUIRE(file && fread(text, 1, sizeof text - 1, file) > 0);
    check(tg_configure("TGRT_CC", clang));
    check(tg_device_open("CPU", &device));
    // A process's first compile starts no spare compiler.
    time_compile(compile_one, 1);
    measure_single();
    measure_batches();
    return 0;
}
