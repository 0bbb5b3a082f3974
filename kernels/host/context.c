#include "context.h"

#include "error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The kernels' source files, with their headers inlined by embed.sh. */
static const struct {
    const char *name;
    const unsigned char *text;
} sources[] = {
#include "sources.inc"
};

enum { MAX_MACRO_TEXT = 80 };

static int64_t vector_lanes(const char *target) {
    if (strstr(target, "avx512bw") || strstr(target, "x86-64-v4"))
        return 16;
    return strstr(target, "avx2") || strstr(target, "x86-64-v3") ? 8 : 4;
}

tg_status tgk_context_create(tg_device *device, tg_queue *queue, tgk_context **out) {
    tg_device_info info = {.struct_size = sizeof info};
    tg_status status = tgk_forward(tg_device_query(device, &info));
    if (status != TG_OK)
        return status;
    if (!(info.languages & 1u << TG_LANG_OPENCL))
        return tgk_fail(TG_ERROR_UNSUPPORTED, "this device cannot run kernels");
    tgk_context *context = calloc(1, sizeof *context);
    if (!context)
        return tgk_out_of_memory();
    context->device = device;
    context->queue = queue;
    context->info = info;
    context->is_cpu = strcmp(info.kind, "CPU") == 0 || strcmp(info.kind, "LLVM") == 0;
    const char *target = getenv("TGRT_KERNEL_TARGET");
    bool is_set = target && *target && strcmp(target, "native") != 0;
    context->target = context->is_cpu && is_set ? target : NULL;
    context->lanes = vector_lanes(context->target ? target : info.architecture);
    context->threads = info.compute_units;
    *out = context;
    return TG_OK;
}

tg_status tgk_context_set_threads(tgk_context *context, uint32_t threads) {
    uint32_t most = context->info.compute_units;
    context->threads = threads && threads < most ? threads : most;
    return tgk_forward(tg_queue_set_threads(context->queue, threads));
}

/* Frees the kernels from index `first` on. */
static void remove_kernels(tgk_context *context, size_t first) {
    while (context->kernel_count > first)
        tg_kernel_free(context->kernels[--context->kernel_count].kernel);
}

void tgk_context_free(tgk_context *context) {
    if (!context)
        return;
    remove_kernels(context, 0);
    free(context->kernels);
    tg_free(context->scratch);
    free(context);
}

int64_t tgk_find_kernel(tgk_context *context, const Variant *variant) {
    size_t count = context->kernel_count;
    for (size_t i = 0; i < count; i++)
        if (memcmp(&context->kernels[i].variant, variant, sizeof *variant) == 0)
            return (int64_t)i;
    Kernel *kernels = realloc(context->kernels, (count + 1) * sizeof *kernels);
    if (!kernels)
        return -1;
    kernels[count] = (Kernel){.variant = *variant};
    context->kernels = kernels;
    return (int64_t)context->kernel_count++;
}

/* Returns the variant's macros followed by its file, which the caller frees. */
static char *source_of(const tgk_context *context, const Variant *variant) {
    size_t file = 0;
    while (strcmp(sources[file].name, variant->name) != 0)
        file++;
    const char *text = (const char *)sources[file].text;
    char *source = malloc((MAX_MACROS + 1) * MAX_MACRO_TEXT + strlen(text) + 1), *end = source;
    if (!source)
        return NULL;
    if (context->is_cpu)
        end += sprintf(end, "#define LANES %" PRId64 "\n", context->lanes);
    for (int i = 0; i < MAX_MACROS && variant->macros[i].name; i++)
        end += sprintf(end, "#define %s %" PRId64 "\n", variant->macros[i].name,
                       variant->macros[i].value);
    strcpy(end, text);
    return source;
}

static tg_status compile_and_load(tgk_context *context, Kernel *kernels, size_t count, char **texts,
                                  tg_binary **binaries) {
    for (size_t i = 0; i < count; i++)
        if (!(texts[i] = source_of(context, &kernels[i].variant)))
            return tgk_out_of_memory();
    /* clang does not fuse a multiplication with an addition in another statement unless asked. */
    const char *const c_flags[] = {"-ffp-contract=fast"};
    tg_compile_options options = {.struct_size = sizeof options,
                                  .language = context->is_cpu ? TG_LANG_C : TG_LANG_OPENCL,
                                  .flags = c_flags,
                                  .flag_count = context->is_cpu ? 1 : 0};
    tg_status status = tg_binary_compile(context->target ? NULL : context->device, context->target,
                                         (const char *const *)texts, count, &options, binaries);
    for (size_t i = 0; i < count && status == TG_OK; i++) {
        const char *entry = strchr(kernels[i].variant.name, '/') + 1;
        status = tg_kernel_load(context->device, binaries[i], entry, &kernels[i].kernel);
    }
    return tgk_forward(status);
}

tg_status tgk_compile_kernels(tgk_context *context) {
    size_t first = context->kernel_count;
    while (first > 0 && !context->kernels[first - 1].kernel)
        first--;
    size_t count = context->kernel_count - first;
    if (count == 0)
        return TG_OK;
    char **texts = calloc(count, sizeof *texts);
    tg_binary **binaries = calloc(count, sizeof *binaries);
    tg_status status = tgk_out_of_memory();
    if (texts && binaries) {
        status = compile_and_load(context, context->kernels + first, count, texts, binaries);
        for (size_t i = 0; i < count; i++) {
            free(texts[i]);
            tg_binary_free(binaries[i]);
        }
    }
    free(texts);
    free(binaries);
    if (status != TG_OK)
        remove_kernels(context, first);
    return status;
}

tg_status tgk_reserve_scratch(tgk_context *context, int64_t bytes) {
    if (context->scratch && bytes <= context->scratch_bytes)
        return TG_OK;
    /* Growing by half at a time keeps a growing context from allocating at every step. */
    int64_t grown = context->scratch_bytes + context->scratch_bytes / 2;
    bytes = bytes > grown ? bytes : grown;
    tg_alloc_options options = {.struct_size = sizeof options, .flags = TG_MEM_UNPOOLED};
    tg_buffer *scratch;
    tg_status status = tgk_forward(tg_alloc(context->device, (size_t)bytes, &options, &scratch));
    if (status == TG_OK) {
        tg_free(context->scratch);
        context->scratch = scratch;
        context->scratch_bytes = bytes;
    }
    return status;
}
