// The kernels' sources, in the language of the device under test.
//
// Each file of kernels/ is written once, with the macros of a prelude. To add a language, write
// its prelude and add a row to the table in sources.c.

#ifndef SOURCES_H
#define SOURCES_H

#include <stdbool.h>
#include <stdint.h>

extern const char arithmetic_kernels[], grid_kernels[], host_kernels[], configured_kernel[],
    assembly_kernel[], broken_kernel[], work_item_kernels[], opencl_kernels[];

struct dialect {
    uint32_t language;
    const char *prelude;
    // For a language that kernels are not written in, such as LLVM IR: makes it from the prelude
    // and the kernels together. The result is scratch memory.
    const char *(*translate)(const char *source);
    // Whether a kernel is a plain function, which takes its group ids as arguments.
    bool plain_functions;
};

// NULL if the suite has no prelude for `language`.
const struct dialect *find_dialect(uint32_t language);

// What to compile for `kernels`, with their line numbers kept. It lasts until the case ends.
const char *source_in(const struct dialect *dialect, const char *kernels);

#endif
