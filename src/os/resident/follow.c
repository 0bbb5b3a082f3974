#include "follow.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static pid_t host;

// The signal comes whenever the thread that is our parent ends, though the host may live on.
static void leave_if_orphaned(int signal) {
    (void)signal;
    if (getppid() != host) {
        _exit(0);
    }
}

// End of input is not enough: a fork of the host may hold the socket, and the program may be busy.
void follow_host(void) {
    const struct sigaction action = {.sa_handler = leave_if_orphaned, .sa_flags = SA_RESTART};
    host = getppid();
    sigaction(SIGUSR1, &action, NULL);
    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGUSR1);
    leave_if_orphaned(0);
}

// A pipe or socket of the host's would otherwise stay open for as long as this process lives.
void close_inherited(void) {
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
