// Fails each system call and driver call of libtgrt in turn. docs/internals/testing.md says what is
// checked.
//
//     faults FOLDER SEED [NAME_FILTER]
//
// An injection point is one call that can be failed. SEED selects a sample of the points, and 0
// tries all of them. The GPU and DSP scenarios need the stand-in drivers.

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "library.h"
#include "plan.h"
#include "sweep.h"

#define DRIVER_SCENARIOS(device, stride)                                                           \
    {device " memory", device, use_memory, IN_DRIVER, stride, NULL, NULL},                         \
        {device " work", device, do_all_work, IN_DRIVER, stride, NULL, NULL}, {                    \
        device " load", device, load_file, IN_DRIVER, 2 * stride, make_cold_file, NULL             \
    }

static const struct scenario scenarios[] = {
    {"CPU memory", "CPU", use_memory, 0, 3, NULL, NULL},
    {"CPU launch", "CPU", launch_kernels, 0, 5, NULL, NULL},
    {"CPU queues", "CPU", order_queues, 0, 8, NULL, NULL},
    {"CPU graph", "CPU", replay_graph, 0, 8, NULL, NULL},
    {"CPU trace", "CPU", trace_work, 0, 6, remove_trace, check_trace},
    {"CPU cached compile", "CPU", compile_cached, 0, 10, NULL, NULL},
    {"Compiler, first use", "CPU", compile_with_header, COLD | KILLED, 80, edit_header, NULL},
    {"Cache update", "CPU", compile_with_header, KILLED, 40, edit_header, NULL},
    {"CPU OpenCL C", "CPU", compile_opencl_c, 0, 20, NULL, NULL},
    {"Files: write", "CPU", write_file, 0, 5, remove_file, NULL},
    {"Files: shared memory", "CPU", share_memory, 0, 6, NULL, unlink_memory},
    {"Files: load", "CPU", load_file, 0, 10, make_cold_file, NULL},
    {"Files: tensors", "CPU", load_tensors, 0, 5, make_tensors, NULL},
    {"Files: bundle run", "CPU", run_bundle, 0, 8, write_old_bundle, NULL},
    {"Files: bundle write", "CPU", write_bundle, KILLED, 1, write_old_bundle, check_bundle},
    {"Files: bundle write, no O_TMPFILE", "CPU", write_bundle, KILLED | WITHOUT_TMPFILE, 2,
     write_old_bundle, check_bundle},
    {"LLVM first compile", "LLVM", compile_ir, COLD, 30, NULL, NULL},
    {"DSP:SIM launch", "DSP:SIM", launch_kernels, 0, 20, NULL, NULL},
    DRIVER_SCENARIOS("CUDA", 30),
    {"CUDA peers", "CUDA", copy_between_gpus, IN_DRIVER, 20, NULL, NULL},
    DRIVER_SCENARIOS("HIP", 40),
    {"HIP peers", "HIP", copy_between_gpus, IN_DRIVER, 30, NULL, NULL},
    DRIVER_SCENARIOS("CL", 50),
    {"CL compile", "CL", compile_cached, IN_DRIVER | COLD, 60, NULL, NULL},
    {"CL image", "CL", use_image, IN_DRIVER, 60, NULL, NULL},
    {"FastRPC work", "DSP", do_all_work, IN_DRIVER, 10, NULL, NULL},
    {"buggy descriptor", "CPU", leak_descriptor, HAS_BUG, 1, NULL, NULL},
    {"buggy mapping", "CPU", leak_mapping, HAS_BUG, 1, NULL, NULL},
    {"buggy block", "CPU", leak_block, HAS_BUG, 1, NULL, NULL},
    {"buggy child", "CPU", leak_child, HAS_BUG, 1, NULL, NULL},
    {"buggy file", "CPU", leak_file, HAS_BUG, 1, NULL, NULL},
    {"buggy recovery", "CPU", remember_failure, HAS_BUG, 1, NULL, NULL},
    {"buggy GPU buffer", "CUDA", leak_buffer, HAS_BUG | IN_DRIVER, 1, NULL, NULL},
    {"buggy OpenCL buffer", "CL", leak_buffer, HAS_BUG | IN_DRIVER, 1, NULL, NULL},
};

static void *shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void print_row(const char *name, struct tally tally) {
    printf("%-32s %5u points, %5u errors, %5u interrupted, %4u kills, %u failures\n", name,
           tally.points, tally.errors, tally.interrupted, tally.kills, tally.failures);
}

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4) {
        fprintf(stderr, "usage: %s FOLDER SEED [NAME_FILTER]\n", argv[0]);
        return 2;
    }
    const unsigned seed = strtoul(argv[2], NULL, 10);
    const char *filter = argc > 3 ? argv[3] : "";
    CHECK(!chdir(argv[1]));
    char *folder = getcwd(NULL, 0);
    setenv("TGRT_CACHE_DIR", formatted("%s/cache", folder), true);
    setenv("TGRT_SIM_CACHE", formatted("%s/twins", folder), true);
    setenv("TMPDIR", formatted("%s/work", folder), true);
    // These make the work the same on any machine, and keep the stand-ins' delays short.
    setenv("TGRT_THREADS", "2", true);
    setenv("TGRT_SIM_DELAY_US", "200", true);
    // The cache would search each of these folders for each of a compiler's libraries, adding
    // points.
    unsetenv("LD_LIBRARY_PATH");
    free(folder);
    locate_libtgrt();
    plan = shared_memory(sizeof *plan), baseline = shared_memory(sizeof *baseline);

    struct tally total = {0};
    for (size_t i = 0; i < COUNT(scenarios); i++) {
        const struct scenario *scenario = &scenarios[i];
        if (strncmp(scenario->name, filter, strlen(filter)) ||
            (scenario->traits & HAS_BUG && !*filter)) {
            continue;
        }
        const struct tally tally = sweep(scenario, seed ? seed + i : 0);
        print_row(scenario->name, tally);
        total.points += tally.points, total.errors += tally.errors, total.kills += tally.kills;
        total.interrupted += tally.interrupted, total.failures += tally.failures;
    }
    print_row("total", total);
    return total.points && !total.failures ? EXIT_SUCCESS : EXIT_FAILURE;
}
