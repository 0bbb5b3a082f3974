// Runs nvcc, which needs the helper only to have its temporary files removed if it is killed.

#include "rtc.h"

#ifdef __linux__

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol.h"

static void require(int error, const char *attempt) {
    if (error) {
        fprintf(stderr, "cannot %s: %s\n", attempt, strerror(error));
        _exit(1);
    }
}

static FILE *memory_file(void) {
    FILE *file = fdopen(memfd_create("tgrt-rtc", MFD_CLOEXEC), "w+");
    require(file ? 0 : errno, "make a file in memory");
    return file;
}

void run_nvcc(void) {
    size_t size;
    char *source = get_string(&size);
    const struct list words = get_list();
    FILE *input = memory_file(), *output = memory_file();
    require(fwrite(source, 1, size, input) < size || fseek(input, 0, SEEK_SET) ? errno : 0,
            "store the source");

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    pid_t child;
    int status;
    require(posix_spawn(&child, words.items[0], &actions, NULL, words.items, environ), "run it");
    require(waitpid(child, &status, 0) < 0 ? errno : 0, "wait for it");

    require(fseek(output, 0, SEEK_END) ? errno : 0, "read its output");
    size = (size_t)ftell(output);
    char *bytes = allocate(size + 1);
    rewind(output);
    put_u32((uint32_t)status);
    put_bytes(bytes, fread(bytes, 1, size, output));
}

#endif
