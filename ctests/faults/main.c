// Fails each system call and driver call of libtgrt in turn. docs/internals/testing.md says what is
// checked.
//
//     faults FOLDER SEED [NAME_FILTER]
//
// The seed picks a sample of the points; 0 tries all. It expects the stand-in drivers.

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
    {"CPU file", "CPU", write_file, 0, 5, remove_file, NULL},
    {"CPU shared memory", "CPU", share_memory, 0, 6, NULL, unlink_memory},
    {"CPU load", "CPU", load_file, 0, 10, make_cold_file, NULL},
    {"CPU tensors", "CPU", load_tensors, 0, 5, make_tensors, NULL},
    {"CPU bundle run", "CPU", run_bundle, 0, 8, write_old_bundle, NULL},
    {"CPU bundle write", "CPU", write_bundle, KILLED, 1, write_old_bundle, check_bundle},
    {"CPU bundle write, no O_TMPFILE", "CPU", write_bundle, KILLED | WITHOUT_TMPFILE, 2,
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
    {"planted descriptor", "CPU", leak_descriptor, PLANTED, 1, NULL, NULL},
    {"planted mapping", "CPU", leak_mapping, PLANTED, 1, NULL, NULL},
    {"planted block", "CPU", leak_block, PLANTED, 1, NULL, NULL},
    {"planted child", "CPU", leak_child, PLANTED, 1, NULL, NULL},
    {"planted file", "CPU", leak_file, PLANTED, 1, NULL, NULL},
    {"planted memory of a failure", "CPU", remember_failure, PLANTED, 1, NULL, NULL},
    {"planted GPU buffer", "CUDA", leak_buffer, PLANTED | IN_DRIVER, 1, NULL, NULL},
    {"planted OpenCL buffer", "CL", leak_buffer, PLANTED | IN_DRIVER, 1, NULL, NULL},
};

static void *shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void print_row(const char *name, struct tally tally) {
    printf("%-32s %5u points, %5u errors, %5u disturbed, %4u kills, %u complaints\n", name,
           tally.points, tally.errors, tally.disturbed, tally.kills, tally.complaints);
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
    // The same work on any machine, and no idling.
    setenv("TGRT_THREADS", "2", true);
    setenv("TGRT_SIM_DELAY_US", "200", true);
    // The cache would look in each of its folders for each of a compiler's libraries.
    unsetenv("LD_LIBRARY_PATH");
    free(folder);
    locate_libtgrt();
    plan = shared_memory(sizeof *plan), findings = shared_memory(sizeof *findings);

    struct tally total = {0};
    for (size_t i = 0; i < COUNT(scenarios); i++) {
        const struct scenario *scenario = &scenarios[i];
        if (strncmp(scenario->name, filter, strlen(filter)) ||
            (scenario->traits & PLANTED && !*filter)) {
            continue;
        }
        const struct tally tally = sweep(scenario, seed ? seed + i : 0);
        print_row(scenario->name, tally);
        total.points += tally.points, total.errors += tally.errors, total.kills += tally.kills;
        total.disturbed += tally.disturbed, total.complaints += tally.complaints;
    }
    print_row("total", total);
    return total.points && !total.complaints ? EXIT_SUCCESS : EXIT_FAILURE;
}
