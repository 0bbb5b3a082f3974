// Helpers for the cases that are particular to Windows.

#ifndef HOST_H
#define HOST_H

#include "harness.h"
#include "wide.h"

// Defines a function that `run_child` runs in a new process. Checks and `defer` work in it.
#define CHILD(name)                                                                                \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        register_child(#name, name);                                                               \
    }                                                                                              \
    static void name(void)

void register_child(const char *name, void (*body)(void));

// A child that passes exits with this status, because a crash under Wine can give status 0.
enum { CHILD_PASSED = 77 };

// Runs a CHILD with the working folder `folder`, and checks that it passes, that its process ends,
// and that no process which it started lives on.
void run_child(const char *name, const char *folder);

// Creates a temporary folder, which is removed with its contents when the case ends. Its name has
// spaces, and letters that no single code page has.
const char *new_folder(void);

// Counts a folder's entries.
int count_files(const char *folder);

// Returns the path of a file in this program's folder.
const char *beside_program(const char *name);

// Sets an environment variable until the case ends. It must not have been set.
void set_variable(const char *name, const char *value);

#endif
