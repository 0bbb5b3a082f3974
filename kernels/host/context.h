/* A context: what is known about the device, and the kernels that have been compiled for it. */
#ifndef TGK_CONTEXT_H
#define TGK_CONTEXT_H

#include "../tgrt_kernels.h"

enum { MAX_MACROS = 12 };

/* A kernel's source file, and the macros that specialise it. Unused macros are zeroed. */
typedef struct {
    const char *name;
    struct {
        const char *name;
        int64_t value;
    } macros[MAX_MACROS];
} Variant;

typedef struct {
    Variant variant;
    tg_kernel *kernel; /* NULL until it is compiled */
} Kernel;

struct tgk_context {
    tg_device *device;
    tg_queue *queue;
    tg_device_info info;
    bool is_cpu;        /* the device runs the C kernels, and not the OpenCL C ones */
    const char *target; /* the CPU target to compile for, or NULL for the device's own */
    int64_t lanes;      /* floats in one of the CPU's vector registers */
    int64_t threads;
    Kernel *kernels;
    size_t kernel_count;
    tg_buffer *scratch; /* holds the temporaries of whichever program is running */
    int64_t scratch_bytes;
};

/* Returns the index of a variant in `kernels`, and adds it if it is new. -1 if memory runs out. */
int64_t tgk_find_kernel(tgk_context *context, const Variant *variant);

/* Compiles, in parallel, the kernels that have been added and not yet compiled. After a failure
   they are removed. */
tg_status tgk_compile_kernels(tgk_context *context);

/* Makes `scratch` at least this large, which may replace it. */
tg_status tgk_reserve_scratch(tgk_context *context, int64_t bytes);

#endif
