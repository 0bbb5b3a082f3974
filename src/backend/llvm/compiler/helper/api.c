#include "api.h"

#include <stdio.h>
#include <string.h>

#include "helper.h"

struct llvm llvm;

// ISO C has no cast from a symbol's address to a function pointer.
static bool bind_function(void *function, const char *name) {
    void *address = find_symbol(llvm.library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static bool bind_all(const char *library) {
    // LLVM 15 cannot be asked its version, but is the first to have this function.
    if (!find_symbol(llvm.library, "LLVMPointerTypeInContext")) {
        fprintf(stderr, "%s: it is not libLLVM, or is older than version 15\n", library);
        return false;
    }
#define BIND_REQUIRED(result, name, parameters)                                                    \
    if (!bind_function(&llvm.name, "LLVM" #name)) {                                                \
        fprintf(stderr, "%s: it lacks LLVM" #name "\n", library);                                  \
        return false;                                                                              \
    }
#define BIND_OPTIONAL(result, name, parameters) bind_function(&llvm.name, "LLVM" #name);
    REQUIRED_FUNCTIONS(BIND_REQUIRED)
    OPTIONAL_FUNCTIONS(BIND_OPTIONAL)
    return true;
}

// Whether `error` is about the file `name` itself being absent, and not a library that it needs.
static bool is_absent(const char *name, const char *error) {
    return !strncmp(error, name, strlen(name)) && strstr(error, "No such file");
}

bool load_llvm(char **names, int count) {
    for (int i = 0; i < count; i++) {
        llvm.library = open_library(names[i]);
        if (!llvm.library) {
            const char *error = library_error();
            if (count == 1 || !is_absent(names[i], error)) {
                fprintf(stderr, "%s\n", error);
            }
            continue;
        }
        const void *inside = find_symbol(llvm.library, "LLVMContextCreate");
        if (bind_all(names[i]) && (llvm.path = library_path(inside, false))) {
            unsigned minor, patch;
            llvm.major = 15;
            if (llvm.GetVersion) {
                llvm.GetVersion(&llvm.major, &minor, &patch);
            }
            return true;
        }
        close_library(llvm.library);
    }
    return false;
}

void enable_backend(const char *backend) {
    static const char *const parts[] = {"TargetInfo", "Target", "TargetMC", "AsmParser",
                                        "AsmPrinter"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        char name[64];
        void (*initialize)(void);
        snprintf(name, sizeof name, "LLVMInitialize%s%s", backend, parts[i]);
        if (bind_function(&initialize, name)) {
            initialize();
        }
    }
}
