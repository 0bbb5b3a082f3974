// Steps that compile, load and describe code.

#include <string.h>

#include "walk.h"

static const tg_compile_options *any_compile_options(void) {
    // Valid new options would start a compiler process, so these are either the defaults or
    // invalid.
    size_t flag_count = 0;
    const char *const *flags = array_of(NULL, &flag_count, sizeof *flags);
    return OPTIONS(tg_compile_options,
                   .language = should_corrupt() ? 7 + random_below(1000) : TG_LANG_NATIVE,
                   .flags = flags, .flag_count = flag_count,
                   .buffer_alignment = should_corrupt() ? huge_size() | 3 : 0);
}

static const char *any_source(unsigned base) {
    if (should_corrupt()) {
        return one_in(100) ? "this does not compile" : NULL;
    }
    return bases[base].under_test.source;
}

static void share_kernel(struct object device, unsigned entry) {
    struct object kernel = made_from(device, KERNEL);
    tg_kernel_info info = {.struct_size = sizeof info};
    CHECK(CALL(tg_kernel_query, use(kernel), &info));
    CHECK_TEXT(info.name, entry_names[entry]);
    kernel.entry = entry;
    share(kernel);
}

STEP(tg_compile, 30, ANYWHERE) {
    const struct object device = any(DEVICE);
    const unsigned entry = random_below(ENTRIES);
    if (CALL(tg_compile, use(device), any_source(device.base), name_or_junk(entry_names[entry]),
             one_in(2) ? NULL : any_compile_options(), NEW_HANDLE)) {
        share_kernel(device, entry);
    }
}

static uint32_t never_cancel(void *user) { return user != NULL; }

STEP(tg_compile_set_cancel_check, 5, ANYWHERE) {
    CALL(tg_compile_set_cancel_check, one_in(2) ? never_cancel : NULL, NULL);
}

STEP(tg_kernel_load, 80, ANYWHERE) {
    const struct object device = any(DEVICE);
    const unsigned entry = random_below(ENTRIES);
    if (CALL(tg_kernel_load, use(device), use(any(BINARY)), name_or_junk(entry_names[entry]),
             NEW_HANDLE)) {
        share_kernel(device, entry);
    }
}

STEP(tg_kernel_free, 25, ANYWHERE) { discard(any(KERNEL)); }

STEP(tg_kernel_binary, 20, ANYWHERE) {
    const struct object kernel = any(KERNEL);
    if (CALL(tg_kernel_binary, use(kernel), NEW_HANDLE)) {
        share(made_from(kernel, BINARY));
    }
}

STEP(tg_kernel_query, 50, ANYWHERE) {
    CALL(tg_kernel_query, use(any(KERNEL)), INFO(tg_kernel_info));
}

STEP(tg_kernel_param, 50, ANYWHERE) {
    CALL(tg_kernel_param, use(any(KERNEL)), code_or_junk(random_below(3)), INFO(tg_param_info));
}

STEP(tg_binary_compile, 15, ANYWHERE) {
    const struct object device = any(DEVICE);
    const char *texts[] = {any_source(device.base), any_source(device.base)};
    size_t count = 1 + random_below(2);
    void *binaries = out(count * sizeof(tg_binary *));
    const char *const *sources = array_of(texts, &count, sizeof *texts);
    // With no device it would compile for this machine, whatever the language.
    const char *target = !device.handle || should_corrupt() ? "no such target" : NULL;
    if (!CALL(tg_binary_compile, use_or_null(device), target, sources, count, any_compile_options(),
              binaries)) {
        return;
    }
    struct object made[2];
    for (size_t i = 0; i < count; i++) {
        made[i] = made_from(device, BINARY);
        made[i].handle = ((void **)binaries)[i];
    }
    for (size_t i = 0; i < count; i++) {
        share(made[i]);
    }
}

STEP(tg_binary_load, 20, ANYWHERE) {
    const unsigned base = random_below(base_count);
    const tg_binary_info *code = &bases[base].under_test.code;
    size_t size = should_corrupt() ? random_below(code->size) : code->size;
    const void *bytes = array_of(code->bytes, &size, 1);
    if (CALL(tg_binary_load, bytes, size, NEW_HANDLE)) {
        share(made_from((struct object){.base = base}, BINARY));
    }
}

STEP(tg_binary_query, 30, ANYWHERE) {
    CALL(tg_binary_query, use(any(BINARY)), INFO(tg_binary_info));
}

STEP(tg_binary_disassemble, 3, "CPU LLVM") {
    const struct object binary = any(BINARY);
    if (binary.is_bad || should_run_slow_step((void (*)(void))tg_binary_disassemble)) {
        CALL(tg_binary_disassemble, use(binary), out(sizeof(const char *)));
    }
}

STEP(tg_binary_free, 10, ANYWHERE) { discard(any(BINARY)); }
