// Extends the host's lifeline (../lifeline.rs) to each process group that a compiler makes.
//
// A wrapper may run the compiler under a program such as `timeout`, which leaves the first group.
// A process that starts a session, as a compile server does, is meant to stay and is left alone.

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "log.h"

#define LIFELINE_PATH "/proc/self/fd/49"
enum { LIFELINE_DESCRIPTOR = 49 };

// Does nothing unless `group` is the id of a process that leads a group, and no session.
static void attach(pid_t group) {
    const int error = errno;
    struct stat info;
    if (getpgid(group) == group && getsid(group) != group && log_is_open() &&
        !syscall(SYS_fstat, LIFELINE_DESCRIPTOR, &info) && S_ISFIFO(info.st_mode)) {
        // An open file has one owner, so the pipe is opened again. It stays open, out of the way.
        const int opened = (int)syscall(SYS_openat, AT_FDCWD, LIFELINE_PATH, O_RDONLY | O_NONBLOCK);
        const int end = fcntl(opened, F_DUPFD, LIFELINE_DESCRIPTOR);
        close(opened);
        fcntl(end, F_SETOWN, -group);
        fcntl(end, F_SETSIG, SIGKILL);
        fcntl(end, F_SETFL, O_ASYNC);
        // The host may have ended before this.
        struct pollfd inherited = {.fd = LIFELINE_DESCRIPTOR};
        if (poll(&inherited, 1, 0) > 0 && inherited.revents & POLLHUP) {
            kill(-group, SIGKILL);
        }
    }
    errno = error;
}

__attribute__((constructor)) static void attach_own_group(void) { attach(getpid()); }

WRAP(int, setpgid, (pid_t process, pid_t group), (process, group),
     attach(process ? process : getpid()))
