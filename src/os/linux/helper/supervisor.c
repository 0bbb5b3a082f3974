// Runs a compiler in a worker process, and removes its temporary files however it ends.

#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper.h"

// Compilers recurse as deep as the source nests.
enum { STACK_BYTES = 64 << 20 };

static pid_t worker;
static int worker_status;
static const char *parent_folder;
// The temporary folder of the running compile, or "". Both processes share this memory.
static char *folder;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    remove(path);
    return 0;
}

void remove_temporary_folder(void) {
    if (*folder) {
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
    *folder = 0;
}

void make_temporary_folder(void) {
    snprintf(folder, PATH_MAX, "%s/tgrt-XXXXXX", parent_folder);
    if (!mkdtemp(folder)) {
        *folder = 0;
    }
    setenv("TMPDIR", *folder ? folder : parent_folder, true);
}

static sigset_t awaited_signals(void) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    return awaited;
}

// As `fork`, for a child that leads a process group and dies with its parent.
static pid_t fork_worker(void) {
    const sigset_t awaited = awaited_signals();
    const pid_t parent = getpid();
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    const pid_t child = fork();
    // Both processes do this, since either may run first.
    if (child >= 0) {
        setpgid(child, child);
    }
    if (!child) {
        signal(SIGUSR1, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &awaited, NULL);
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
        if (getppid() != parent) {
            raise(SIGKILL);
        }
    }
    return child;
}

// Waits until the worker ends, without reaping it, or until the host sends SIGTERM. Returns whether
// the host did.
static bool await_worker(void) {
    const sigset_t awaited = awaited_signals();
    siginfo_t ended = {0};
    while (!ended.si_pid) {
        if (sigwaitinfo(&awaited, NULL) == SIGTERM) {
            return true;
        }
        waitid(P_PID, (id_t)worker, &ended, WEXITED | WNOHANG | WNOWAIT);
    }
    return false;
}

static int run_on_large_stack(void *(*serve)(void *), char **argv) {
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

static void end_worker(void) {
    if (worker > 0) {
        kill(-worker, SIGKILL);
        waitpid(worker, &worker_status, 0);
        worker = 0;
        remove_temporary_folder();
    }
}

int run_supervised(const char *name, void *(*serve)(void *), char **argv) {
    start_helper(name, end_worker);
    const char *given = getenv("TMPDIR");
    parent_folder = given && *given ? given : "/tmp";
    folder = mmap(NULL, PATH_MAX, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (folder == MAP_FAILED || (worker = fork_worker()) < 0) {
        perror("cannot start a process to compile");
        return 1;
    }
    if (!worker) {
        return run_on_large_stack(serve, argv);
    }
    const bool was_stopped = await_worker();
    end_worker();
    if (!was_stopped && WIFSIGNALED(worker_status)) {
        // The host reports this signal as the compiler's.
        raise(WTERMSIG(worker_status));
    }
    return WIFEXITED(worker_status) ? WEXITSTATUS(worker_status) : 0;
}
