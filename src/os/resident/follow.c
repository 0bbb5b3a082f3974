#include "follow.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../accesses/log.h"

// A function of the library that keeps the log.
#define RECORD_LIBRARIES "tgrt_record_libraries"

static pid_t host;
static void (*before_leaving)(void);

// The signal comes whenever the thread that is our parent ends, though the host may live on.
static void leave_if_orphaned(int signal) {
    (void)signal;
    if (getppid() != host) {
        if (before_leaving) {
            before_leaving();
        }
        _exit(0);
    }
}

// End of input is not enough: a fork of the host may hold the socket, and the program may be busy.
void follow_host(void (*clean_up)(void)) {
    const struct sigaction action = {.sa_handler = leave_if_orphaned, .sa_flags = SA_RESTART};
    host = getppid();
    before_leaving = clean_up;
    sigaction(SIGUSR1, &action, NULL);
    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGUSR1);
    leave_if_orphaned(0);
}

// A pipe or socket of the host's would otherwise stay open for as long as this process lives.
void close_inherited(void) {
    const int log = dlsym(RTLD_DEFAULT, RECORD_LIBRARIES) ? LOG_DESCRIPTOR : -1;
    DIR *open = opendir("/proc/self/fd");
    if (!open) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(open));) {
        const int descriptor = atoi(entry->d_name);
        if (descriptor > STDERR_FILENO && descriptor != dirfd(open) && descriptor != log) {
            close(descriptor);
        }
    }
    closedir(open);
}

void record_libraries(void) {
    void (*record_them)(void);
    const void *address = dlsym(RTLD_DEFAULT, RECORD_LIBRARIES);
    memcpy(&record_them, &address, sizeof record_them);
    if (record_them) {
        record_them();
    }
}

static sigset_t awaited_signals(void) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    return awaited;
}

pid_t fork_worker(void) {
    const sigset_t awaited = awaited_signals();
    const pid_t parent = getpid();
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    const pid_t worker = fork();
    // On both sides, as either may run first.
    if (worker >= 0) {
        setpgid(worker, worker);
    }
    if (!worker) {
        signal(SIGUSR1, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &awaited, NULL);
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
        if (getppid() != parent) {
            raise(SIGKILL);
        }
    }
    return worker;
}

bool await_worker(pid_t worker) {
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

// The socket stays open in the host's forks, and in a host that gives up its privileges. Neither
// may use the ones that this process still has.
static bool is_from_host(const struct cmsghdr *first) {
    struct ucred sender;
    if (!first || first->cmsg_type != SCM_CREDENTIALS) {
        return false;
    }
    memcpy(&sender, CMSG_DATA(first), sizeof sender);
    return sender.pid == host && sender.uid == getuid() && sender.gid == getgid();
}

bool receive(int socket, void *bytes, size_t size, struct descriptors *attached) {
    for (size_t done = 0; done < size;) {
        _Alignas(struct cmsghdr) char
            control[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof attached->numbers)] = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){(char *)bytes + done, size - done},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        const ssize_t got = recvmsg(socket, &message, 0);
        if (got <= 0 || message.msg_flags & MSG_CTRUNC || !is_from_host(CMSG_FIRSTHDR(&message))) {
            return false;
        }
        const struct cmsghdr *rights = CMSG_NXTHDR(&message, CMSG_FIRSTHDR(&message));
        if (rights && attached) {
            attached->count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
            memcpy(attached->numbers, CMSG_DATA(rights), attached->count * sizeof(int));
        }
        done += (size_t)got;
    }
    return true;
}
