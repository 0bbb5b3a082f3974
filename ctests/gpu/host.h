// Direct driver calls, as an application that hosts libtgrt would make them, and the stand-in's
// call counters.

#ifndef HOST_H
#define HOST_H

#include "harness.h"

enum {
    CUDA_ONLY = 1 << 0,
    // The case needs a process or a setting of its own, so it runs only when it is named.
    ALONE = 1 << 1,
    HIP_ONLY = 1 << 2,
};

extern const char gpu_kernels[];
extern bool is_cuda;
// The name of the vendor's second device.
extern const char *second_name;

// The calls that the vendors have in common. Each returns 0 on success.
extern struct driver {
    int (*allocate)(uint64_t *address, size_t size);
    int (*free)(uint64_t address);
    int (*fill)(uint64_t address, uint32_t value, size_t count, void *stream);
    int (*download)(void *to, uint64_t from, size_t size, void *stream);
    int (*create_stream)(void **stream, unsigned flags);
    int (*destroy_stream)(void *stream);
    int (*sync_stream)(void *stream);
} driver;

void load_driver(void);
// Sets the function pointer at `function` to the driver's symbol for this vendor.
void find_function(void *function, const char *cuda, const char *hip);
// Returns how often the driver's function has been called so far.
uint64_t call_count(const char *cuda, const char *hip);
uint64_t launch_calls(void);
// Waits until another thread has raised that count above `before`.
void await_call(const char *cuda, const char *hip, uint64_t before);

// A "context" here is a CUDA context, or a HIP device number.
uint64_t current_context(void);
void make_current(uint64_t context);
uint64_t context_of(tg_device *owner);
// Makes the context of `device` current until the case ends.
void enter_context(void);

// These create and use the application's own objects in the current context, until the case ends.
void *new_application_stream(void);
uint64_t new_application_allocation(size_t size);
int32_t read_with_driver(uint64_t address, void *stream);

// Launches a kernel on `queue` that spins until the returned flag is set. Later commands still
// reach the driver.
atomic_int *stall(tg_device *owner, tg_queue *queue);

#endif
