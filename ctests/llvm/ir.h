// What the cases share: kernels, short forms of calls, and looking at helper processes.

#ifndef IR_H
#define IR_H

#include "cases.h"
#include "check.h"
#include "process.h"

extern const char saxpy_ir[], signatures_ir[], unparsable_ir[], unverifiable_ir[],
    bad_assembly_ir[], aborting_ir[], endless_ir[], overriding_ir[], amdgpu_ir[];

// LLVM, opened for the present case.
extern tg_device *device;

tg_kernel *kernel_of(const char *source, const char *entry);
tg_buffer *zeros(size_t size);
tg_status compile_broken(const char *source);

// IR that no cache has seen, whose kernel `answer` stores the i32 `value`.
const char *novel_ir(int value);
void check_answer(tg_device *on, const char *source, int value);

// Compiles and runs new IR on `device`.
void check_compiles(void);

// How many children `parent` has, zombies included. `last` may be NULL.
int count_children(pid_t parent, pid_t *last);

// The letter that /proc gives for the state of a process, or 0 if there is no such process.
char state_of(pid_t process);

// Waits for a condition. The case's watchdog ends a wait that is in vain.
#define AWAIT(condition)                                                                           \
    while (!(condition)) {                                                                         \
        usleep(1000);                                                                              \
    }

#endif
