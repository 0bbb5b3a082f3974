// Provides the test kernels in the language of the device under test.
//
// Each file of kernels/ is written once, with the macros of a prelude. To add a language, write
// its prelude and add a row to the table in sources.c.

#ifndef SOURCES_H
#define SOURCES_H

#include <stdbool.h>
#include <stdint.h>

extern const char arithmetic_kernels[], grid_kernels[], host_kernels[], calling_kernels[],
    configured_kernel[], assembly_kernel[], broken_kernel[], work_item_kernels[], opencl_kernels[];

struct dialect {
    uint32_t language;
    const char *prelude;
    // Optional. Converts the prelude and kernels into what the device compiles, such as LLVM IR.
    // The result lives at least until the case ends.
    const char *(*translate)(const char *source);
    // Whether a kernel is a plain function, which takes its group ids as arguments.
    bool plain_functions;
};

// Returns NULL if there is no prelude for `language`.
const struct dialect *find_dialect(uint32_t language);

// Returns the source to compile for `kernels`, with their line numbers preserved. The result lives
// until the case ends.
const char *source_in(const struct dialect *dialect, const char *kernels);

#endif
