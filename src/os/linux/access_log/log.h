// The log of file accesses, which a compiler and all of its children share. ../access_log.rs reads
// it.

#ifndef LOG_H
#define LOG_H

#include <dlfcn.h>
#include <stdbool.h>

// This library is loaded from that descriptor. The log follows it in the same file.
#define LIBRARY_PATH "/proc/self/fd/48"
enum { LOG_DESCRIPTOR = 48, LOG_OFFSET = 1 << 20, LOG_SIZE = 1 << 22 };

// A record is one of these, a path and a NUL. ../../accesses.rs describes most of them.
enum kind {
    FOUND = 'F',
    MISSING = 'M',
    EXAMINED = 'E',
    RESOLVED = 'R',
    LISTED = 'D',
    WRITTEN = 'W',
    LIBRARY = 'L',
    PROGRAM = 'P',
    CLOCK = 'C',
    FOLDER_CHANGED = 'V',
    UNKNOWN = 'U',
    // These three show whether each program that was run has loaded this library.
    EXECUTING = 'X',
    NOT_EXECUTED = 'N',
    STARTED = 'S',
};

// Appends a record. Like the functions below, it preserves `errno`, and may be called after
// `vfork`.
void record(enum kind kind, const char *path);

// Records `path`, which is relative to the descriptor `folder` or to AT_FDCWD.
void record_at(enum kind kind, int folder, const char *path);

// Records an attempt to use `path`: as `kind` if it worked, else by what `errno` says.
void record_attempt(enum kind kind, int folder, const char *path, bool worked);

// Records that relative paths are from now on not relative to the host's working folder.
void record_folder_change(void);

// Whether LOG_DESCRIPTOR is still the log, so that a child can load this library from it.
bool log_is_open(void);

// Defines the C library's function `name`. The label avoids the headers' own declarations.
#define REPLACE(type, name, parameters)                                                            \
    __attribute__((visibility("default"))) type replaced_##name parameters __asm__(#name);         \
    type replaced_##name parameters

// The function that `name` replaces.
#define NEXT(name)                                                                                 \
    __extension__({                                                                                \
        static void *next;                                                                         \
        (__typeof__(&replaced_##name))(next ? next : (next = dlsym(RTLD_NEXT, #name)));            \
    })

// Defines `name` to call the function that it replaces, and then run `statement` on its `result`.
#define WRAP(type, name, parameters, arguments, statement)                                         \
    REPLACE(type, name, parameters) {                                                              \
        type result = NEXT(name) arguments;                                                        \
        statement;                                                                                 \
        return result;                                                                             \
    }

#endif
