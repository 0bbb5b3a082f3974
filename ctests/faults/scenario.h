// A scenario is a piece of work whose operations are failed one at a time.
//
// The first error from libtgrt ends a scenario and frees its objects. Any result that it does get
// must be correct. A scenario makes no system calls of its own, except in `before` and `after`.

#ifndef SCENARIO_H
#define SCENARIO_H

#include "harness.h"

enum {
    // The faults are in the driver's calls, not in system calls.
    IN_DRIVER = 1 << 0,
    // The process is also killed at each of its file operations.
    KILLED = 1 << 1,
    // Opening with O_TMPFILE fails, as on a file system that lacks it.
    WITHOUT_TMPFILE = 1 << 2,
    // Each child starts with an empty cache.
    COLD = 1 << 3,
    // The scenario has a deliberate bug, which the sweep must report.
    HAS_BUG = 1 << 4,
};

struct scenario {
    const char *name, *device;
    void (*run)(void);
    unsigned traits;
    // In a sample, about one point in this many is tried.
    unsigned stride;
    // Optional, and run without faults. `after` is also called after a run that was killed.
    void (*before)(void);
    void (*after)(bool succeeded);
};

// Results that the first child, which runs without faults, saves for the later children.
extern struct baseline {
    int32_t compiler_version;
    size_t binary_size;
    char binary[1 << 20];
} *baseline;

// Loads a kernel of kernels/scenarios.c. Only the first child compiles it.
tg_kernel *stored_kernel(const char *entry);
extern const char scenario_kernels[];

// work.c
void use_memory(void), launch_kernels(void), order_queues(void), replay_graph(void);
void do_all_work(void), copy_between_gpus(void), use_image(void);
void trace_work(void), remove_trace(void), check_trace(bool succeeded);

// compiling.c
void compile_cached(void), compile_opencl_c(void), compile_ir(void);
void compile_with_header(void), edit_header(void);

// files.c
void write_file(void), remove_file(void), share_memory(void), unlink_memory(bool succeeded);
void load_file(void), make_cold_file(void), load_tensors(void), make_tensors(void);
void write_bundle(void), write_old_bundle(void), check_bundle(bool succeeded), run_bundle(void);
void write_whole_file(const char *path, const void *bytes, size_t size);

// deliberate_bugs.c
void leak_descriptor(void), leak_mapping(void), leak_block(void), leak_child(void);
void leak_file(void), leak_buffer(void), remember_failure(void);

#endif
