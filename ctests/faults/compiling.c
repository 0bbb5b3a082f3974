// Scenarios that compile a kernel or load it from the cache.

#include <stdio.h>

#include "embed.h"
#include "plan.h"
#include "scenario.h"

EMBED_TEXT(kernel_with_header, "kernels/with_header.c");
EMBED_TEXT(opencl_store, "kernels/store.cl");
EMBED_TEXT(ir_store, "kernels/store.ll");

static int32_t header_value;

static void check_stores(tg_kernel *kernel) {
    tg_kernel_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_kernel_query(kernel, &info));
    CHECK_EQ(info.flags & TG_KERNEL_UNCHECKED, 0);
    tg_buffer *out = zeros(4);
    CHECK_OK(launch_with(NULL, kernel, out, 7));
    CHECK_EQ(first_i32(out), 7);
}

static void compile_store(const char *source, uint32_t language) {
    const tg_compile_options options = {.struct_size = sizeof options, .language = language};
    tg_kernel *kernel;
    CHECK_OK(tg_compile(device, source, "store", &options, &kernel));
    check_stores(own_kernel(kernel));
}

void compile_cached(void) { check_stores(compile_on(device, scenario_kernels, "append_digit")); }

void compile_opencl_c(void) { compile_store(opencl_store, TG_LANG_OPENCL); }

void compile_ir(void) { compile_store(ir_store, TG_LANG_LLVM_IR); }

// Changes the header, so that each run misses the cache and replaces the previous run's entry.
void edit_header(void) {
    FILE *old = fopen("value.h", "re");
    if (old) {
        CHECK_EQ(fscanf(old, "#define VALUE %d", &header_value), 1);
        fclose(old);
    }
    const char *text = formatted("#define VALUE %d\n", ++header_value);
    write_whole_file("value.h", text, strlen(text));
}

void compile_with_header(void) {
    // Every path that is searched adds injection points, so system folders are excluded.
    const char *flags[] = {"-I.", "-nostdinc", "--sysroot=/absent"};
    const tg_compile_options options = {sizeof options, TG_LANG_C, flags, COUNT(flags), 0};
    tg_kernel *kernel;
    CHECK_OK(tg_compile(device, kernel_with_header, "report", &options, &kernel));
    own_kernel(kernel);
    tg_buffer *out = zeros(8);
    CHECK_OK(tg_kernel_run(kernel, NULL, ARGS(tg_arg_buffer(out)), 0, 1));
    const int32_t *reported = contents(out, 8);
    CHECK_EQ(reported[0], header_value);
    // After a fault libtgrt may fall back to another compiler, but must not keep that choice
    // afterwards.
    if (!baseline->compiler_version) {
        baseline->compiler_version = reported[1];
    }
    if (!plan->is_armed) {
        CHECK_EQ(reported[1], baseline->compiler_version);
    }
}
