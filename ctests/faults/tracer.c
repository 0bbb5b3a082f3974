#include "tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "check.h"
#include "plan.h"

enum {
    INTERRUPTIBLE = 1 << 0,
    // The call's third argument is a byte count, and the call may transfer fewer bytes.
    TRANSFER = 1 << 1 | INTERRUPTIBLE,
    ON_FILES = 1 << 2,
    // The call looks for a file. If it fails, libtgrt may report only that nothing was found.
    SEARCH = 1 << 3 | ON_FILES,
};

#define CALL(name, error, traits) {SYS_##name, #name, error, traits}

// Calls that only release a resource have error 0 and are never failed, since no caller could
// recover. brk is left out because the child's malloc depends on it.
static const struct call {
    unsigned long long number;
    const char *name;
    int error;
    unsigned traits;
} calls[] = {
    CALL(mmap, ENOMEM, 0),
    CALL(mprotect, ENOMEM, 0),
    CALL(madvise, ENOMEM, 0),
    CALL(mlock2, ENOMEM, 0),
    CALL(membarrier, ENOMEM, 0),
    CALL(memfd_create, EMFILE, 0),
    CALL(openat, EMFILE, ON_FILES | INTERRUPTIBLE),
    CALL(open, EMFILE, ON_FILES | INTERRUPTIBLE),
    CALL(fcntl, EMFILE, 0),
    CALL(dup3, EMFILE, 0),
    CALL(read, EIO, ON_FILES | TRANSFER),
    CALL(pread64, EIO, ON_FILES | TRANSFER),
    CALL(preadv2, EIO, ON_FILES | INTERRUPTIBLE),
    CALL(write, ENOSPC, ON_FILES | TRANSFER),
    CALL(pwrite64, ENOSPC, ON_FILES | TRANSFER),
    CALL(pwritev2, ENOSPC, ON_FILES | INTERRUPTIBLE),
    CALL(lseek, EIO, 0),
    CALL(ftruncate, ENOSPC, ON_FILES | INTERRUPTIBLE),
    CALL(fallocate, ENOSPC, ON_FILES | INTERRUPTIBLE),
    CALL(fsync, EIO, ON_FILES | INTERRUPTIBLE),
    CALL(fdatasync, EIO, ON_FILES | INTERRUPTIBLE),
    CALL(flock, ENOLCK, ON_FILES),
    CALL(fchmod, EIO, ON_FILES),
    CALL(fchown, EPERM, ON_FILES),
    CALL(utimensat, EROFS, ON_FILES),
    CALL(mkdir, ENOSPC, ON_FILES),
    CALL(linkat, ENOSPC, ON_FILES),
    CALL(rename, ENOSPC, ON_FILES),
    CALL(renameat, ENOSPC, ON_FILES),
    CALL(fstat, EIO, ON_FILES),
    CALL(fstatfs, EIO, ON_FILES),
    CALL(getcwd, ENOMEM, 0),
    CALL(statx, EIO, SEARCH),
    CALL(newfstatat, EIO, SEARCH),
    CALL(access, EIO, SEARCH),
    CALL(readlink, EIO, SEARCH),
    CALL(getdents64, EIO, SEARCH),
    CALL(pipe2, EMFILE, 0),
    CALL(eventfd2, EMFILE, 0),
    CALL(pidfd_open, EMFILE, 0),
    CALL(socketpair, EMFILE, 0),
    CALL(sendto, ENOBUFS, TRANSFER),
    CALL(recvfrom, ENOMEM, TRANSFER),
    CALL(sendmsg, ENOBUFS, INTERRUPTIBLE),
    CALL(recvmsg, ENOMEM, INTERRUPTIBLE),
    CALL(ioctl, ENOMEM, 0),
    CALL(poll, ENOMEM, INTERRUPTIBLE),
    CALL(ppoll, ENOMEM, INTERRUPTIBLE),
    CALL(io_uring_setup, ENOMEM, 0),
    CALL(io_uring_enter, EAGAIN, INTERRUPTIBLE),
    CALL(clone, EAGAIN, 0),
    CALL(clone3, EAGAIN, 0),
    CALL(wait4, 0, INTERRUPTIBLE),
    CALL(waitid, 0, INTERRUPTIBLE),
    CALL(unlink, 0, ON_FILES),
    CALL(close, 0, ON_FILES),
};

enum { MAX_THREADS = 512 };

struct thread {
    pid_t id;
    // When the thread's current call returns, the tracer sets this error or restores this length.
    int error;
    unsigned long long length;
    // For each of `calls`, whether it was interrupted last time.
    bool was_interrupted[COUNT(calls)];
};

static const struct call *find_call(const struct user_regs_struct *registers) {
    // Only these fcntl commands can run out of a resource.
    if (registers->orig_rax == SYS_fcntl && registers->rsi != F_DUPFD_CLOEXEC &&
        registers->rsi != F_ADD_SEALS) {
        return NULL;
    }
    for (size_t i = 0; i < COUNT(calls); i++) {
        if (calls[i].number == registers->orig_rax) {
            return &calls[i];
        }
    }
    return NULL;
}

static bool has(const struct call *call, unsigned trait) { return (call->traits & trait) == trait; }

static bool opens_tmpfile(const struct user_regs_struct *registers) {
    const unsigned long long flags = registers->orig_rax == SYS_open     ? registers->rsi
                                     : registers->orig_rax == SYS_openat ? registers->rdx
                                                                         : 0;
    return (flags & O_TMPFILE) == O_TMPFILE;
}

// Returns whether to inject a fault into the call, and sets it up in `thread` and `registers`.
static bool choose_fault(struct thread *thread, const struct call *call,
                         struct user_regs_struct *registers) {
    switch (plan->fault) {
    case INTERRUPT_ALL:
        if (has(call, INTERRUPTIBLE) && (thread->was_interrupted[call - calls] ^= true)) {
            thread->error = EINTR;
        }
        return thread->error;
    case SHORTEN_ALL:
        if (has(call, TRANSFER) && registers->rdx > 1) {
            thread->length = registers->rdx;
            registers->rdx -= registers->rdx / 2;
        }
        return thread->length;
    case KILL:
        return has(call, ON_FILES) && should_inject();
    default:
        return call->error && should_inject() && (thread->error = call->error);
    }
}

static void enter_call(struct thread *thread, bool refuse_tmpfile) {
    struct user_regs_struct registers;
    if (!plan->is_armed || ptrace(PTRACE_GETREGS, thread->id, 0, &registers)) {
        return;
    }
    const struct call *call = find_call(&registers);
    if (refuse_tmpfile && opens_tmpfile(&registers)) {
        thread->error = EOPNOTSUPP;
    } else if (call && choose_fault(thread, call, &registers)) {
        record_injection(call->name, has(call, SEARCH) ? "" : strerror(thread->error));
        if (plan->fault == KILL) {
            kill(thread->id, SIGKILL);
        }
    } else {
        return;
    }
    // System call number -1 makes the kernel skip the call. `leave_call` then sets its result.
    registers.orig_rax = thread->error ? -1ull : registers.orig_rax;
    ptrace(PTRACE_SETREGS, thread->id, 0, &registers);
}

static void leave_call(struct thread *thread) {
    struct user_regs_struct registers;
    if ((thread->error || thread->length) && !ptrace(PTRACE_GETREGS, thread->id, 0, &registers)) {
        registers.rax = thread->error ? -(unsigned long long)thread->error : registers.rax;
        registers.rdx = thread->length ? thread->length : registers.rdx;
        ptrace(PTRACE_SETREGS, thread->id, 0, &registers);
    }
    thread->error = thread->length = 0;
}

static struct thread *find_thread(struct thread *threads, pid_t id) {
    size_t i = 0;
    while (threads[i].id && threads[i].id != id) {
        CHECK(++i < MAX_THREADS);
    }
    threads[i].id = id;
    return &threads[i];
}

void start_being_traced(void) {
    CHECK_EQ(ptrace(PTRACE_TRACEME, 0, 0, 0), 0);
    raise(SIGSTOP);
}

int trace(pid_t child, bool refuse_tmpfile) {
    struct thread threads[MAX_THREADS] = {0};
    for (bool is_new = true;; is_new = false) {
        int status;
        const pid_t id = waitpid(is_new ? child : -child, &status, __WALL);
        CHECK(id > 0);
        if (!WIFSTOPPED(status)) {
            if (id == child) {
                return status;
            }
            continue;
        }
        if (is_new) {
            ptrace(PTRACE_SETOPTIONS, id, 0,
                   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
        }
        struct thread *thread = find_thread(threads, id);
        long signal = WSTOPSIG(status);
        struct __ptrace_syscall_info stop;
        if (signal == (SIGTRAP | 0x80) &&
            ptrace(PTRACE_GET_SYSCALL_INFO, id, sizeof stop, &stop) > 0) {
            stop.op == PTRACE_SYSCALL_INFO_ENTRY ? enter_call(thread, refuse_tmpfile)
                                                 : leave_call(thread);
        }
        // Stops that tracing itself causes are not delivered to the child.
        signal = (signal & 0x7f) == SIGTRAP || signal == SIGSTOP ? 0 : signal;
        const bool is_untraced =
            id == child && !plan->is_armed && !thread->error && !thread->length;
        ptrace(is_untraced ? PTRACE_CONT : PTRACE_SYSCALL, id, 0, signal);
    }
}
