// Records which programs and libraries run, and makes each child load this library too.
//
// The library removes itself from LD_PRELOAD at start-up, so that programs cannot see it. It adds
// itself again for each child, even one that is given a new environment.

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "log.h"

typedef const char *text;
typedef char *const *strings;

#define PRELOAD "LD_PRELOAD="

static int record_library(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    if (strchr(library->dlpi_name, '/')) {
        record(LIBRARY, library->dlpi_name);
    }
    return 0;
}

// A helper process does not exit after a compile, so it calls this before each reply.
__attribute__((visibility("default"), destructor)) void tgrt_record_libraries(void) {
    dl_iterate_phdr(record_library, NULL);
}

REPLACE(int, dlclose, (void *library)) {
    tgrt_record_libraries();
    return NEXT(dlclose)(library);
}

// bash replaces `getenv` and `unsetenv`, so `environ` is used directly.
static char **find_variable(strings variables, text prefix) {
    for (; variables && *variables; variables++) {
        if (!strncmp(*variables, prefix, strlen(prefix))) {
            return (char **)variables;
        }
    }
    return NULL;
}

// This library is the last in the list.
static void leave_preload_list(void) {
    char **variable = find_variable(environ, PRELOAD);
    char *separator = variable ? strrchr(*variable, ':') : NULL;
    if (separator && !strcmp(separator + 1, LIBRARY_PATH)) {
        *separator = 0;
    } else if (variable && !strcmp(*variable, PRELOAD LIBRARY_PATH)) {
        while ((variable[0] = variable[1])) {
            variable++;
        }
    }
}

__attribute__((constructor)) static void start(void) {
    char program[PATH_MAX] = "";
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
    record(STARTED, (text)getauxval(AT_EXECFN));
    record_at(FOUND, AT_FDCWD, (text)getauxval(AT_EXECFN));
    record(PROGRAM, program);
    tgrt_record_libraries();
    leave_preload_list();
}

static size_t count_strings(strings list) {
    size_t count = 0;
    while (list && list[count]) {
        count++;
    }
    return count;
}

// Calls `run` with a copy of `variables` that preloads this library. After `vfork` there is no
// heap.
static int with_library(strings variables, int (*run)(strings, void *), void *context) {
    if (!log_is_open()) {
        return run(variables, context);
    }
    const size_t count = count_strings(variables);
    char **const old = find_variable(variables, PRELOAD);
    char *copy[count + 2], list[(old ? strlen(*old) : 0) + sizeof PRELOAD LIBRARY_PATH];
    snprintf(list, sizeof list, "%s%s" LIBRARY_PATH, old ? *old : PRELOAD, old ? ":" : "");
    for (size_t i = 0; i < count + 2; i++) {
        copy[i] = i < count ? variables[i] : NULL;
    }
    copy[old ? (size_t)(old - variables) : count] = list;
    return run(copy, context);
}

// Searches PATH as the C library would, so that the failed attempts are recorded too.
static text search_path(text name, char found[PATH_MAX]) {
    char **const variable = find_variable(environ, "PATH=");
    text folder = variable ? *variable + strlen("PATH=") : "/bin:/usr/bin";
    for (bool more = !strchr(name, '/'); more; folder++) {
        const int length = (int)strcspn(folder, ":");
        snprintf(found, PATH_MAX, "%.*s%s/%s", length, folder, length ? "" : ".", name);
        struct stat info;
        if (!stat(found, &info) && S_ISREG(info.st_mode) && !access(found, X_OK)) {
            return found;
        }
        folder += length;
        more = *folder;
    }
    return name;
}

// One call of a function that starts a program. Only `posix_spawn` has the last three.
struct call {
    void *function;
    text path;
    strings words;
    pid_t *child;
    const void *actions, *attributes;
};

static int call_exec(strings variables, void *context) {
    const struct call *call = context;
    int (*const exec)(text, strings, strings) = call->function;
    return exec(call->path, call->words, variables);
}

static int call_spawn(strings variables, void *context) {
    const struct call *call = context;
    int (*const spawn)(pid_t *, text, const void *, const void *, strings, strings) =
        call->function;
    return spawn(call->child, call->path, call->actions, call->attributes, call->words, variables);
}

static int start_program(int (*run)(strings, void *), struct call call, strings variables) {
    record(EXECUTING, call.path);
    record_at(EXAMINED, AT_FDCWD, call.path);
    const int failure = with_library(variables, run, &call);
    if (failure) {
        record(NOT_EXECUTED, call.path);
    }
    return failure;
}

REPLACE(int, execve, (text path, strings words, strings variables)) {
    const struct call call = {.function = NEXT(execve), .path = path, .words = words};
    return start_program(call_exec, call, variables);
}

REPLACE(int, execvpe, (text name, strings words, strings variables)) {
    char found[PATH_MAX];
    const struct call call = {
        .function = NEXT(execvpe), .path = search_path(name, found), .words = words};
    return start_program(call_exec, call, variables);
}

REPLACE(int, execv, (text path, strings words)) { return replaced_execve(path, words, environ); }
REPLACE(int, execvp, (text name, strings words)) { return replaced_execvpe(name, words, environ); }

#define EXEC_WITH_LIST(name, exec, variables)                                                      \
    REPLACE(int, name, (text path, char *first, ...)) {                                            \
        va_list rest;                                                                              \
        size_t count = 1;                                                                          \
        va_start(rest, first);                                                                     \
        for (char *word = first; word; word = va_arg(rest, char *)) {                              \
            count++;                                                                               \
        }                                                                                          \
        va_end(rest);                                                                              \
        char *words[count];                                                                        \
        va_start(rest, first);                                                                     \
        for (size_t i = 0; i < count; i++) {                                                       \
            words[i] = i ? va_arg(rest, char *) : first;                                           \
        }                                                                                          \
        const strings given = variables;                                                           \
        va_end(rest);                                                                              \
        return exec(path, words, given);                                                           \
    }

EXEC_WITH_LIST(execl, replaced_execve, environ)
EXEC_WITH_LIST(execlp, replaced_execvpe, environ)
EXEC_WITH_LIST(execle, replaced_execve, va_arg(rest, strings))

REPLACE(int, fexecve, (int program, strings words, strings variables)) {
    record(UNKNOWN, "");
    return NEXT(fexecve)(program, words, variables);
}

REPLACE(int, posix_spawn,
        (pid_t * child, text path, const void *actions, const void *attributes, strings words,
         strings variables)) {
    const struct call call = {NEXT(posix_spawn), path, words, child, actions, attributes};
    return start_program(call_spawn, call, variables);
}

REPLACE(int, posix_spawnp,
        (pid_t * child, text name, const void *actions, const void *attributes, strings words,
         strings variables)) {
    char found[PATH_MAX];
    const struct call call = {NEXT(posix_spawnp), search_path(name, found), words, child, actions,
                              attributes};
    return start_program(call_spawn, call, variables);
}

// nvcc runs its parts with `system`, which passes `environ` to the shell by itself.
static int call_system(strings variables, void *context) {
    const struct call *call = context;
    int (*const system)(text) = call->function;
    char **const own = environ;
    environ = (char **)variables;
    const int status = system(call->path);
    environ = own;
    return status;
}

REPLACE(int, system, (text command)) {
    record(EXECUTING, "/bin/sh");
    return with_library(environ, call_system, &(struct call){.function = NEXT(system), command});
}

WRAP(void *, popen, (text command, text mode), (command, mode), record(UNKNOWN, ""))
