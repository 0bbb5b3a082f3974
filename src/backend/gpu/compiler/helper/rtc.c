#include "rtc.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol.h"

typedef unsigned status;
typedef void *program;

static void *library, *comgr;
static const char *prefix;
static char path[PATH_MAX];
static int major, minor;

// Ends the process with the loader's message if `result` is NULL.
static void *loaded(void *result) {
    if (!result) {
        fprintf(stderr, "%s\n", dlerror());
        _exit(1);
    }
    return result;
}

static void *function(const char *name) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
    return loaded(dlsym(library, symbol));
}

static const char *name_of(status failure) {
    const char *(*get_name)(status) = function("GetErrorString");
    const char *name = get_name(failure);
    return name ? name : "an unknown status";
}

static void check(const char *name, status result) {
    if (result) {
        fprintf(stderr, "%s%s failed with %s\n", prefix, name, name_of(result));
        _exit(1);
    }
}

// Loads the library `name` from the compiler's own folder, if it is there.
static void *load_beside(const char *name) {
    char file[2 * PATH_MAX];
    snprintf(file, sizeof file, "%.*s/%s", (int)(strrchr(path, '/') - path), path, name);
    return access(file, F_OK) ? NULL : loaded(dlopen(file, RTLD_LAZY));
}

// NVRTC loads its builtins library by name, and some builds do not search their own folder for it.
// The loader finds a library that is already loaded, so load it first.
static void load_builtins(void) {
    status (*get_version)(int *, int *) = function("Version");
    check("Version", get_version(&major, &minor));
    char name[64];
    snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.%d", major, minor);
    load_beside(name);
}

// comgr is the compiler behind hiprtc.
static void load_comgr(void) {
    static const char *const names[] = {"libamd_comgr.so.3", "libamd_comgr.so.2"};
    for (size_t i = 0; i < 4 && !comgr; i++) {
        comgr = i < 2 ? load_beside(names[i]) : dlopen(names[i - 2], RTLD_LAZY);
    }
    if (!comgr) {
        fprintf(stderr, "%s needs libamd_comgr, from ROCm's comgr\n", path);
        _exit(1);
    }
}

void load_compiler(const char *function_prefix, const char *name) {
    prefix = function_prefix;
    library = loaded(dlopen(name, RTLD_LAZY));
    Dl_info info;
    if (!dladdr(function("CreateProgram"), &info) || !realpath(info.dli_fname, path)) {
        fprintf(stderr, "%s: its file is gone\n", name);
        _exit(1);
    }
    if (strcmp(prefix, "nvrtc")) {
        load_comgr();
    } else {
        load_builtins();
    }
}

static void put_nvidia_architectures(void) {
    status (*get_count)(unsigned *) = function("GetNumSupportedArchs");
    status (*get_all)(unsigned *) = function("GetSupportedArchs");
    unsigned count = 0;
    check("GetNumSupportedArchs", get_count(&count));
    unsigned numbers[count + 1];
    check("GetSupportedArchs", get_all(numbers));
    put_u64(count);
    for (unsigned i = 0; i < count; i++) {
        put_u32(numbers[i]);
    }
}

// A name that is not "gfx" and a hexadecimal number, such as a generic target's, is reported as 0.
static void put_amd_architectures(void) {
    status (*get_count)(size_t *) = loaded(dlsym(comgr, "amd_comgr_get_isa_count"));
    status (*get_name)(size_t, const char **) = loaded(dlsym(comgr, "amd_comgr_get_isa_name"));
    size_t count = 0;
    get_count(&count);
    put_u64(count);
    for (size_t i = 0; i < count; i++) {
        const char *name, *model = get_name(i, &name) ? NULL : strstr(name, "--gfx");
        char *end = NULL;
        const unsigned long number = model ? strtoul(model + strlen("--gfx"), &end, 16) : 0;
        put_u32(end && !*end ? (uint32_t)number : 0);
    }
}

void describe(void) {
    put_string(path);
    put_u32((uint32_t)major);
    comgr ? put_amd_architectures() : put_nvidia_architectures();
}

// A missing output is an error only if it `is_needed`.
static void put_output(program made, const char *name, bool is_needed) {
    char size_getter[64], getter[64];
    snprintf(size_getter, sizeof size_getter, "Get%sSize", name);
    snprintf(getter, sizeof getter, "Get%s", name);
    status (*get_size)(program, size_t *) = function(size_getter);
    status (*get)(program, char *) = function(getter);
    size_t size = 0;
    status result = get_size(made, &size);
    // Not every version counts the terminator that it writes.
    char *bytes = allocate(size + 1);
    result = result || !size ? result : get(made, bytes);
    check(getter, is_needed ? result : 0);
    put_bytes(bytes, result ? 0 : size);
    free(bytes);
}

static program create_program(const char *source, struct list headers) {
    status (*create)(program *, const char *, const char *, int, const char **, char **) =
        function("CreateProgram");
    const char *texts[headers.count + 1];
    for (size_t i = 0; i < headers.count; i++) {
        // hiprtc refuses a header of no bytes.
        texts[i] = "\n";
    }
    program made;
    check("CreateProgram",
          create(&made, source, "source", (int)headers.count, headers.count ? texts : NULL,
                 headers.count ? headers.items : NULL));
    return made;
}

void compile(void) {
    status (*compile_program)(program, int, char **) = function("CompileProgram");
    status (*destroy)(program *) = function("DestroyProgram");
    char *source = get_string(NULL);
    const struct list headers = get_list(), options = get_list(), outputs = get_list();
    int count = (int)options.count;
    // NVRTC's own cache duplicates libtgrt's, and using it initialises the CUDA driver.
    if (major > 12 || (major == 12 && minor >= 9)) {
        options.items[count++] = "--no-cache";
    }
    program made = create_program(source, headers);
    const status failure = compile_program(made, count, options.items);
    put_string(failure ? name_of(failure) : "");
    put_output(made, "ProgramLog", false);
    for (size_t i = 0; i < outputs.count && !failure; i++) {
        put_output(made, outputs.items[i], true);
    }
    destroy(&made);
    free(source);
    free_list(headers);
    free_list(options);
    free_list(outputs);
}
