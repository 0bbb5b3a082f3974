// Ties a helper to its host: the helper serves no other user, and exits when the host does.

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/event.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "helper.h"
#include "posix.h"

static pid_t host;

// The host wrote the program to a folder of its own, and cannot remove that if it is killed. The
// system has finished checking the program's signature by the time that `main` runs.
static void remove_own_file(void) {
    char path[PATH_MAX];
    uint32_t size = sizeof path;
    if (!_NSGetExecutablePath(path, &size) && !unlink(path)) {
        rmdir(dirname(path));
    }
}

static void *exit_with_host(void *unused) {
    (void)unused;
    const int queue = kqueue();
    struct kevent event;
    EV_SET(&event, host, EVFILT_PROC, EV_ADD, NOTE_EXIT | NOTE_EXEC, 0, NULL);
    // If the host ended before it was watched, this process has another parent.
    if (!kevent(queue, &event, 1, NULL, 0, NULL) && getppid() == host) {
        while (kevent(queue, NULL, 0, &event, 1, NULL) < 0 && errno == EINTR) {
        }
    }
    _exit(0);
}

// The process is named after its file, and the host passes it no other descriptors.
void start_helper(const char *name, void (*clean_up)(void)) {
    (void)name, (void)clean_up;
    host = getppid();
    remove_own_file();
    // A compiler's crash is reported as a compile error, and must not start the crash reporter.
    task_set_exception_ports(mach_task_self(), EXC_MASK_CRASH, MACH_PORT_NULL, EXCEPTION_DEFAULT,
                             THREAD_STATE_NONE);
    // Waiting for the end of input is not enough, since the helper may be busy.
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, exit_with_host, NULL)) {
        fputs("cannot start a thread to watch the host\n", stderr);
        _exit(1);
    }
}

// A host that has given up its privileges may not use those that this process still has. The host's
// forks close the socket.
static bool is_host_unchanged(void) {
    int query[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, host};
    struct kinfo_proc info;
    size_t size = sizeof info;
    return !sysctl(query, sizeof query / sizeof *query, &info, &size, NULL, 0) &&
           size == sizeof info && info.kp_eproc.e_pcred.p_ruid == getuid() &&
           info.kp_eproc.e_pcred.p_rgid == getgid();
}

void receive_from_host(void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t got = read(STDIN_FILENO, (char *)bytes + done, size - done);
        if (got <= 0) {
            _exit(0);
        }
        done += (size_t)got;
    }
    if (!is_host_unchanged()) {
        _exit(0);
    }
}

void send_to_host(const char *bytes, size_t size) { write_to_host(bytes, size); }
