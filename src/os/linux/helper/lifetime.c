// Ties a helper to its host: the helper serves no other process, and exits when the host does.

#include <dirent.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../access_log/log.h"
#include "helper.h"
#include "posix.h"

// A function of the preloaded library that writes the access log.
#define RECORD_LIBRARIES "tgrt_record_libraries"

static pid_t host;
static void (*before_exit)(void);

// The parent-death signal is sent when the parent *thread* ends, so the host may still be running.
static void exit_if_orphaned(int signal) {
    (void)signal;
    if (getppid() != host) {
        if (before_exit) {
            before_exit();
        }
        _exit(0);
    }
}

// The host's pipes and sockets would otherwise stay open for as long as this process lives.
static void close_inherited(void) {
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

void start_helper(const char *name, void (*clean_up)(void)) {
    // Waiting for the end of input is not enough: a fork of the host may hold the socket open, and
    // the helper may be busy.
    const struct sigaction action = {.sa_handler = exit_if_orphaned, .sa_flags = SA_RESTART};
    host = getppid();
    before_exit = clean_up;
    sigaction(SIGUSR1, &action, NULL);
    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGUSR1);
    exit_if_orphaned(0);

    close_inherited();
    prctl(PR_SET_NAME, name);
}

// The socket stays open in the host's forks, and in a host that gives up its privileges. Neither
// may use the privileges that this process still has.
static bool is_from_host(const struct cmsghdr *first) {
    struct ucred sender;
    if (!first || first->cmsg_type != SCM_CREDENTIALS) {
        return false;
    }
    memcpy(&sender, CMSG_DATA(first), sizeof sender);
    return sender.pid == host && sender.uid == getuid() && sender.gid == getgid();
}

void receive_from_host(void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))] = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){(char *)bytes + done, size - done},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        const ssize_t got = recvmsg(STDIN_FILENO, &message, 0);
        if (got <= 0 || message.msg_flags & MSG_CTRUNC || !is_from_host(CMSG_FIRSTHDR(&message))) {
            _exit(0);
        }
        done += (size_t)got;
    }
}

// Adds the loaded libraries to the access log, if there is one.
static void record_libraries(void) {
    void (*record_all)(void);
    const void *address = dlsym(RTLD_DEFAULT, RECORD_LIBRARIES);
    memcpy(&record_all, &address, sizeof record_all);
    if (record_all) {
        record_all();
    }
}

void send_to_host(const char *bytes, size_t size) {
    record_libraries();
    write_to_host(bytes, size);
}
