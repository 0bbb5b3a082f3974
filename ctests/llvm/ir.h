// Helpers for the LLVM cases: kernels, short forms of API calls, and inspection of child processes.

#ifndef IR_H
#define IR_H

#include "cases.h"
#include "check.h"
#include "process.h"

extern const char saxpy_ir[], signatures_ir[], unparsable_ir[], unverifiable_ir[],
    bad_assembly_ir[], aborting_ir[], endless_ir[], overriding_ir[], amdgpu_ir[];

// The LLVM device, opened for the current case.
extern tg_device *device;

tg_kernel *kernel_of(const char *source, const char *entry);
tg_buffer *zeros(size_t size);
// Compiles the kernel `broken` of a source that is expected to fail.
tg_status compile_broken(const char *source);

// Returns unique IR, which misses every cache. Its kernel `answer` stores `value`.
const char *unique_ir(int value);
// Compiles and runs the kernel `answer` of `source`, and checks that it stores `value`.
void check_answer(tg_device *target_device, const char *source, int value);

// Compiles and runs new IR on `device`.
void check_compiles(void);

// Counts the children of `parent`, including zombies. Stores one's id in `last`, unless that is
// NULL.
int count_children(pid_t parent, pid_t *last);

// Returns a process's state letter from /proc, or 0 if there is no such process.
char state_of(pid_t process);

// Polls a condition. If it never holds, the watchdog fails the case.
#define AWAIT(condition)                                                                           \
    while (!(condition)) {                                                                         \
        usleep(1000);                                                                              \
    }

#endif
