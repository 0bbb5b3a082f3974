// A library that is preloaded into clang, holds it just before `main`, and forks it for each run.
//
// The held process keeps one fork, which waits for a request, runs `main` and replies. If a fork
// dies of a signal, the held process ends too, and the host starts a clang of its own.

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "follow.h"
#include "pages.h"

typedef int main_function(int argc, char **argv, char **envp);

static main_function *clang_main;
static int host_socket = STDIN_FILENO;

// What a fork leaves for the held process, and for the next fork.
static struct {
    bool replied;
    struct pages used;
} *shared;

static void reply(int status) {
    const struct __attribute__((packed)) {
        uint64_t length;
        uint8_t status;
    } message = {sizeof message.status, (uint8_t)status};
    record_libraries();
    shared->replied = true;
    send(host_socket, &message, sizeof message, MSG_NOSIGNAL);
}

// An exit status would be taken for clang's.
static void require(bool condition) {
    if (!condition) {
        raise(SIGKILL);
    }
}

// Waits for a request, puts its descriptors in place, and returns the size of its command line.
static size_t receive_descriptors(void) {
    struct descriptors attached = {0};
    uint64_t size;
    require(receive(host_socket, &size, sizeof size, &attached));
    const size_t count = attached.count;
    const int *fds = attached.numbers;
    // Nothing else that low is open, so they have arrived as 3 and up. Only the last two must move.
    require(count > 2 && fds[count - 1] == STDERR_FILENO + (int)count);
    host_socket = fcntl(host_socket, F_DUPFD_CLOEXEC, 0);
    for (int standard = STDIN_FILENO; standard <= STDOUT_FILENO; standard++) {
        const int fd = fds[count - 2 + (size_t)standard];
        require(dup2(fd, standard) == standard && close(fd) == 0);
    }
    return size;
}

static char **receive_words(size_t size, int *count) {
    char *line = malloc(size), **words = calloc(size + 1, sizeof *words);
    require(line && words && receive(host_socket, line, size, NULL));
    for (char *word = line; word < line + size; word += strlen(word) + 1) {
        words[(*count)++] = word;
    }
    return words;
}

static int returned = -1;

// Runs after the exit handlers that `main` has added, which flush its output. The host need not
// wait for the others, nor for the process's memory to be freed.
static void reply_early(void) {
    if (returned >= 0) {
        fflush(NULL);
        reply(returned);
        note_pages(&shared->used);
        _exit(0);
    }
}

static int run_once(void) {
    map_pages(&shared->used);
    alarm(LONGEST_IDLE_SECONDS);
    int argc = 0;
    char **argv = receive_words(receive_descriptors(), &argc);
    alarm(0);
    atexit(reply_early);
    return returned = clang_main(argc, argv, environ) & 0xff;
}

static pid_t worker;

// Kills the fork, and all that it has started.
static void kill_worker(void) {
    if (worker > 0) {
        kill(-worker, SIGKILL);
    }
}

// Waits until the fork ends or the host says to stop, and reaps it.
static int wait_for_worker(void) {
    const bool stop = await_worker(worker);
    int status = 0;
    kill_worker();
    waitpid(worker, &status, 0);
    worker = 0;
    if (stop || !WIFEXITED(status)) {
        _exit(0);
    }
    return WEXITSTATUS(status);
}

// So that neither clang nor the tools that it runs can tell. This library is the last in the list.
static void leave_preload_list(void) {
    const char *list = getenv("LD_PRELOAD");
    char *separator = list ? strrchr(list, ':') : NULL;
    if (separator) {
        *separator = 0;
    } else {
        unsetenv("LD_PRELOAD");
    }
}

// A fork would lack any others. The folder has two links, and one for each thread.
static bool has_one_thread(void) {
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
}

// A statically linked wrapper passes LD_PRELOAD on, and to hold what it runs would bypass it. So
// the one argument ends with the path of the program that is meant.
static bool is_meant(int argc, char **argv) {
    const char *path = argc == 2 ? strchr(argv[1], ':') : NULL;
    return path && !strcmp(path + 1, (const char *)getauxval(AT_EXECFN));
}

static int serve(int argc, char **argv, char **envp) {
    leave_preload_list();
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || !is_meant(argc, argv) || !has_one_thread()) {
        return clang_main(argc, argv, envp);
    }
    follow_host(kill_worker);
    close_inherited();
    prctl(PR_SET_NAME, "tgrt-clang");
    for (;;) {
        shared->replied = false;
        worker = fork_worker();
        require(worker >= 0);
        if (!worker) {
            return run_once();
        }
        const int status = wait_for_worker();
        if (!shared->replied) {
            reply(status);
        }
    }
}

// The C library's function that runs a program's constructors and then its `main`.
typedef int start_function(main_function *, int, char **, void *, void *, void *, void *);
__attribute__((visibility("default"))) start_function __libc_start_main;

int __libc_start_main(main_function *program, int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack_end) {
    start_function *start;
    const void *address = dlsym(RTLD_NEXT, "__libc_start_main");
    memcpy(&start, &address, sizeof start);
    clang_main = program;
    return start(serve, argc, argv, init, fini, loader_fini, stack_end);
}
