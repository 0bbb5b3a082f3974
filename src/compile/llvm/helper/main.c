// The process in which libtgrt runs LLVM, so that IR which makes LLVM abort cannot end the host.
//
//     tgrt-llvm LIBRARY...
//
// It loads the first usable library, then answers requests until the host hangs up or dies.

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "jobs.h"
#include "wire.h"

// As in ../helper.rs.
enum { REQUEST_DESCRIBE, REQUEST_COMPILE };

// The host ends an idle helper far sooner, unless it is stopped or has become another program.
enum { LONGEST_IDLE_SECONDS = 60 };

static pid_t host;

// The signal comes whenever the thread that is our parent ends, though the host may live on.
static void leave_if_orphaned(int signal) {
    (void)signal;
    if (getppid() != host) {
        _exit(0);
    }
}

// End of input is not enough: a fork of the host may hold the socket, and LLVM may be busy.
static void follow_host(void) {
    const struct sigaction action = {.sa_handler = leave_if_orphaned, .sa_flags = SA_RESTART};
    host = getppid();
    sigaction(SIGUSR1, &action, NULL);
    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGUSR1);
    leave_if_orphaned(0);
}

// A pipe or socket of the host's would otherwise stay open for as long as this process lives.
static void close_inherited(void) {
    DIR *open = opendir("/proc/self/fd");
    if (!open) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(open));) {
        const int descriptor = atoi(entry->d_name);
        if (descriptor > STDERR_FILENO && descriptor != dirfd(open)) {
            close(descriptor);
        }
    }
    closedir(open);
}

int main(int argc, char **argv) {
    follow_host();
    close_inherited();
    prctl(PR_SET_NAME, "tgrt-llvm");
    // An abort is an ordinary compile error here, and must leave no file.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (!load_llvm(argv + 1, argc - 1)) {
        return 1;
    }
    for (;;) {
        alarm(LONGEST_IDLE_SECONDS);
        const uint32_t request = get_u32();
        alarm(0);
        begin_reply();
        if (request == REQUEST_COMPILE) {
            compile();
        } else {
            put_string(llvm.path);
            put_u32(llvm.major);
        }
        send_reply();
    }
}
