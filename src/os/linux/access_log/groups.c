// Arms the host's kill switch (../kill_switch.rs) for each process group that a compiler creates.
//
// A wrapper may run the compiler under a program such as `timeout`, which leaves the first group.
// A process that starts a session, as a compile server does, is meant to keep running.

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "log.h"

#define KILL_SWITCH_PATH "/proc/self/fd/49"
enum { KILL_SWITCH_DESCRIPTOR = 49 };

// Does nothing unless `group` is the id of a process that leads a group, and no session.
static void arm_switch(pid_t group) {
    const int error = errno;
    struct stat info;
    if (getpgid(group) == group && getsid(group) != group && log_is_open() &&
        !syscall(SYS_fstat, KILL_SWITCH_DESCRIPTOR, &info) && S_ISFIFO(info.st_mode)) {
        // An open file signals only one group, so open the pipe again, under a high number.
        const int opened =
            (int)syscall(SYS_openat, AT_FDCWD, KILL_SWITCH_PATH, O_RDONLY | O_NONBLOCK);
        const int end = fcntl(opened, F_DUPFD, KILL_SWITCH_DESCRIPTOR);
        close(opened);
        fcntl(end, F_SETOWN, -group);
        fcntl(end, F_SETSIG, SIGKILL);
        fcntl(end, F_SETFL, O_ASYNC);
        // The host may have ended before the switch was armed.
        struct pollfd inherited = {.fd = KILL_SWITCH_DESCRIPTOR};
        if (poll(&inherited, 1, 0) > 0 && inherited.revents & POLLHUP) {
            kill(-group, SIGKILL);
        }
    }
    errno = error;
}

__attribute__((constructor)) static void arm_for_own_group(void) { arm_switch(getpid()); }

WRAP(int, setpgid, (pid_t process, pid_t group), (process, group),
     arm_switch(process ? process : getpid()))
