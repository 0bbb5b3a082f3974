// The process in which libtgrt runs NVRTC, hiprtc or nvcc, so that they cannot harm the host.
//
//     tgrt-rtc [nvrtc|hiprtc LIBRARY]
//
// It forks a worker, which loads the library, if there is one, and answers requests. The compilers
// leave temporary files when they crash or are killed, so the first process stays to remove those.

#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "follow.h"
#include "rtc.h"
#include "wire.h"

// As in ../rtc.rs.
enum { REQUEST_DESCRIBE, REQUEST_COMPILE, REQUEST_RUN };

// Compilers recurse as deep as the source nests.
enum { STACK_BYTES = 64 << 20 };

static pid_t worker;
// The temporary folder of the compile that is running, or "". Both processes share it.
static char *scratch;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_scratch(void) {
    if (*scratch) {
        nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
    *scratch = 0;
}

static void make_scratch(const char *parent) {
    snprintf(scratch, PATH_MAX, "%s/tgrt-XXXXXX", parent);
    if (!mkdtemp(scratch)) {
        *scratch = 0;
    }
    setenv("TMPDIR", *scratch ? scratch : parent, true);
}

static void *serve(void *words) {
    char **argv = words;
    const char *given = getenv("TMPDIR"), *temporary = given && *given ? given : "/tmp";
    if (argv[1]) {
        load_compiler(argv[1], argv[2]);
    }
    for (;;) {
        alarm(LONGEST_IDLE_SECONDS);
        const uint32_t request = get_u32();
        alarm(0);
        begin_reply();
        if (request == REQUEST_DESCRIBE) {
            describe();
        } else {
            make_scratch(temporary);
            request == REQUEST_RUN ? run_program() : compile();
            remove_scratch();
        }
        send_reply();
    }
    return NULL;
}

static int run_worker(char **argv) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, serve, argv)) {
        fputs("cannot start a thread to compile\n", stderr);
        return 1;
    }
    return pthread_join(thread, NULL);
}

static int status;

static void end_worker(void) {
    if (worker > 0) {
        kill(-worker, SIGKILL);
        waitpid(worker, &status, 0);
        worker = 0;
        remove_scratch();
    }
}

int main(int argc, char **argv) {
    follow_host(end_worker);
    close_inherited();
    prctl(PR_SET_NAME, "tgrt-rtc");
    // A crash is an ordinary compile error here, and must leave no file.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    scratch = mmap(NULL, PATH_MAX, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc == 2 || scratch == MAP_FAILED || (worker = fork_worker()) < 0) {
        perror("cannot start a process to compile");
        return 1;
    }
    if (!worker) {
        return run_worker(argv);
    }
    const bool was_stopped = await_worker(worker);
    end_worker();
    if (!was_stopped && WIFSIGNALED(status)) {
        // So that the host can say how the compiler ended.
        raise(WTERMSIG(status));
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}
