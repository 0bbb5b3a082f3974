#include "rtc.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "helper.h"
#include "protocol.h"

#ifdef _WIN32
#define SEPARATOR '\\'
#define BUILTINS "nvrtc-builtins64_%d%d.dll"
#define COMGR "amd_comgr"
#else
#define SEPARATOR '/'
#define BUILTINS "libnvrtc-builtins.so.%d.%d"
#define COMGR "libamd_comgr"
#endif

typedef unsigned status;
typedef void *program;

static void *library, *comgr;
static const char *prefix;
// The library's path, and the file name within that.
static const char *path, *file_name;
static int major, minor;

// Ends the process with the loader's message if `result` is NULL.
static void *loaded(void *result) {
    if (!result) {
        fprintf(stderr, "%s\n", library_error());
        _Exit(1);
    }
    return result;
}

static void *function(const char *name) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
    return loaded(find_symbol(library, symbol));
}

static const char *name_of(status failure) {
    const char *(*get_name)(status) = function("GetErrorString");
    const char *name = get_name(failure);
    return name ? name : "an unknown status";
}

static void check(const char *name, status result) {
    if (result) {
        fprintf(stderr, "%s%s failed with %s\n", prefix, name, name_of(result));
        _Exit(1);
    }
}

// Loads the library `name` from the compiler's own folder, if it is there.
static void *load_beside(const char *name) {
    const int folder_length = (int)(file_name - path);
    const size_t size = (size_t)folder_length + strlen(name) + 1;
    char *file = allocate(size);
    snprintf(file, size, "%.*s%s", folder_length, path, name);
    void *beside = file_exists(file) ? loaded(open_library(file)) : NULL;
    free(file);
    return beside;
}

// NVRTC loads its builtins library by name, and some builds do not search their own folder for it.
// The loader finds a library that is already loaded, so load it first.
static void load_builtins(void) {
    status (*get_version)(int *, int *) = function("Version");
    check("Version", get_version(&major, &minor));
    char name[64];
    snprintf(name, sizeof name, BUILTINS, major, minor);
    load_beside(name);
}

// comgr is the compiler behind hiprtc.
static void load_comgr(void) {
#ifdef _WIN32
    // The HIP SDK puts its version in both names, as in hiprtc0602.dll and amd_comgr0602.dll.
    char versioned[64];
    snprintf(versioned, sizeof versioned, "amd_comgr%s", file_name + strcspn(file_name, "0."));
    const char *const names[] = {versioned, "amd_comgr_3.dll", "amd_comgr_2.dll", "amd_comgr.dll"};
#else
    const char *const names[] = {"libamd_comgr.so.3", "libamd_comgr.so.2"};
#endif
    const size_t count = sizeof names / sizeof *names;
    for (size_t i = 0; i < 2 * count && !comgr; i++) {
        comgr = i < count ? load_beside(names[i]) : open_library(names[i - count]);
    }
    if (!comgr) {
        fprintf(stderr, "%s needs " COMGR ", from ROCm's comgr\n", path);
        _Exit(1);
    }
}

void load_compiler(const char *function_prefix, const char *name) {
    prefix = function_prefix;
    library = loaded(open_library(name));
    path = library_path(function("CreateProgram"), true);
    if (!path) {
        fprintf(stderr, "%s: its file is gone\n", name);
        _Exit(1);
    }
    file_name = strrchr(path, SEPARATOR) + 1;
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
    unsigned *numbers = allocate((count + 1) * sizeof *numbers);
    check("GetSupportedArchs", get_all(numbers));
    put_u64(count);
    for (unsigned i = 0; i < count; i++) {
        put_u32(numbers[i]);
    }
    free(numbers);
}

// A name that is not "gfx" and a hexadecimal number, such as a generic target's, is reported as 0.
static void put_amd_architectures(void) {
    status (*get_count)(size_t *) = loaded(find_symbol(comgr, "amd_comgr_get_isa_count"));
    status (*get_name)(size_t, const char **) =
        loaded(find_symbol(comgr, "amd_comgr_get_isa_name"));
    size_t count = 0;
    get_count(&count);
    put_u64(count);
    for (size_t i = 0; i < count; i++) {
        const char *name, *model = get_name(i, &name) ? NULL : strstr(name, "-gfx");
        char *end = NULL;
        const unsigned long number = model ? strtoul(model + strlen("-gfx"), &end, 16) : 0;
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
    const char **texts = allocate((headers.count + 1) * sizeof *texts);
    for (size_t i = 0; i < headers.count; i++) {
        // hiprtc refuses a header of no bytes.
        texts[i] = "\n";
    }
    program made;
    check("CreateProgram",
          create(&made, source, "source", (int)headers.count, headers.count ? texts : NULL,
                 headers.count ? headers.items : NULL));
    free(texts);
    return made;
}

#ifdef _WIN32
static bool is_ascii(const char *text) {
    while (*text && (unsigned char)*text < 0x80) {
        text++;
    }
    return !*text;
}

// NVRTC cannot open a path that is not ASCII, whatever the process's code page is.
static void shorten_path(char **option) {
    static const char *const starts[] = {"-I", "--include-path=", "-include=", "--pre-include="};
    for (size_t i = 0; i < sizeof starts / sizeof *starts && !is_ascii(*option); i++) {
        const size_t length = strlen(starts[i]);
        char *shortened = strncmp(*option, starts[i], length) ? NULL : short_path(*option + length);
        if (shortened) {
            const size_t size = length + strlen(shortened) + 1;
            free(*option);
            *option = allocate(size);
            snprintf(*option, size, "%s%s", starts[i], shortened);
            free(shortened);
        }
    }
}
#endif

void compile(void) {
    status (*compile_program)(program, int, char **) = function("CompileProgram");
    status (*destroy)(program *) = function("DestroyProgram");
    char *source = get_string(NULL);
    const struct list headers = get_list(), options = get_list(), outputs = get_list();
    int count = (int)options.count;
#ifdef _WIN32
    for (int i = 0; i < count && !comgr; i++) {
        shorten_path(&options.items[i]);
    }
#endif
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
