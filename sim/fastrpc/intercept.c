// Intercepts libc's calls on the two devices' paths and descriptors, and forwards all other calls.

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

#define EXPORT __attribute__((visibility("default")))
enum { MAX_DESCRIPTORS = 1 << 16 };

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t state_changed = PTHREAD_COND_INITIALIZER;
struct dsp_counts counts;

// Read with no lock, since a forked child or a signal handler may close its own descriptors.
static _Atomic unsigned char kinds[MAX_DESCRIPTORS];
// The process that opened the devices. In a forked child, every descriptor goes to libc.
static _Atomic pid_t owner;
static struct session *sessions[MAX_DESCRIPTORS];

static struct failure {
    unsigned long code;
    unsigned countdown;
    int error;
} failure;

int violation(const char *format, ...) {
    char text[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "stand-in: violation: %s\n", text);
    return -EINVAL;
}

void *zeroed(size_t size) {
    void *memory = calloc(size + !size, 1);
    if (!memory) {
        abort();
    }
    return memory;
}

// Records that `descriptor` belongs to the stand-in, and returns it, or minus an errno on failure.
int track_descriptor(int descriptor, enum kind kind) {
    if (descriptor >= MAX_DESCRIPTORS) {
        close(descriptor);
        return -EMFILE;
    }
    if (descriptor < 0) {
        return -errno;
    }
    owner = getpid();
    kinds[descriptor] = kind;
    counts.alive++;
    return descriptor;
}

static enum kind kind_of(int descriptor) {
    const bool is_claimed = (unsigned)descriptor < MAX_DESCRIPTORS && kinds[descriptor];
    return is_claimed && owner == getpid() ? kinds[descriptor] : FOREIGN;
}

static enum kind kind_at(const char *path) {
    return !strcmp(path, "/dev/ion")           ? ION_DEVICE
           : !strcmp(path, "/dev/adsprpc-smd") ? RPC_DEVICE
                                               : FOREIGN;
}

// Converts the kernel's result as libc does: only small negative numbers become an errno.
static int unlock_and_return(int result) {
    pthread_mutex_unlock(&lock);
    if (result < 0 && result > -4096) {
        errno = -result;
        return -1;
    }
    return result;
}

static int open_device(enum kind kind, int flags) {
    pthread_mutex_lock(&lock);
    if (!(flags & O_CLOEXEC)) {
        violation("a device was opened without O_CLOEXEC, so a compiler would keep it open");
    }
    const int descriptor = track_descriptor(memfd_create("stand-in device", MFD_CLOEXEC), kind);
    if (descriptor >= 0 && kind == RPC_DEVICE) {
        sessions[descriptor] = zeroed(sizeof(struct session));
        sessions[descriptor]->references = 1;
        counts.alive++;
    }
    return unlock_and_return(descriptor);
}

// libc's own functions. A constructor looks them up, as dlsym is not safe between fork and exec.
// Each wrapper also calls `find_libc`, in case another library's constructor runs first.
static struct {
    int (*open)(const char *, int, ...), (*access)(const char *, int), (*close)(int);
    int (*ioctl)(int, unsigned long, ...);
} libc;

__attribute__((constructor)) static void find_libc(void) {
    if (!libc.ioctl) {
        *(void **)&libc.open = dlsym(RTLD_NEXT, "open64");
        *(void **)&libc.access = dlsym(RTLD_NEXT, "access");
        *(void **)&libc.close = dlsym(RTLD_NEXT, "close");
        *(void **)&libc.ioctl = dlsym(RTLD_NEXT, "ioctl");
    }
}

EXPORT int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    const bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    const mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    find_libc();
    return kind_at(path) ? open_device(kind_at(path), flags) : libc.open(path, flags, mode);
}

EXPORT __attribute__((alias("open"))) int open64(const char *path, int flags, ...);

EXPORT int access(const char *path, int mode) {
    find_libc();
    return kind_at(path) ? 0 : libc.access(path, mode);
}

EXPORT int close(int descriptor) {
    find_libc();
    const enum kind kind = kind_of(descriptor);
    if (kind) {
        pthread_mutex_lock(&lock);
        kinds[descriptor] = FOREIGN;
        counts.alive--;
        kind == RPC_DEVICE ? session_release(sessions[descriptor]) : ion_closed(descriptor);
        pthread_mutex_unlock(&lock);
    }
    return libc.close(descriptor);
}

static bool is_due_to_fail(unsigned long code, const struct invoke *invoke) {
    if (code == RPC_INVOKE && (invoke->scalars == NEXT || invoke->handle == PROCESS)) {
        return false;
    }
    return code == failure.code && failure.countdown && !--failure.countdown;
}

EXPORT int ioctl(int descriptor, unsigned long code, ...) {
    va_list arguments;
    va_start(arguments, code);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    find_libc();
    const enum kind kind = kind_of(descriptor);
    if (kind != ION_DEVICE && kind != RPC_DEVICE) {
        return libc.ioctl(descriptor, code, argument);
    }
    pthread_mutex_lock(&lock);
    code = (uint32_t)code;
    if (is_due_to_fail(code, argument)) {
        return unlock_and_return(-failure.error);
    }
    if (kind == ION_DEVICE) {
        return unlock_and_return(ion_ioctl(descriptor, code, argument));
    }
    struct session *session = sessions[descriptor];
    session->references++;
    const int result = session_ioctl(session, code, argument);
    session_release(session);
    return unlock_and_return(result);
}

// Closing a device does not block, so a worker may still be releasing its objects.
__attribute__((destructor)) static void report_leaks(void) {
    for (int tries = 0; tries < 5000 && owner == getpid() && dsp_sim_counts().alive; tries++) {
        usleep(1000);
    }
    if (owner == getpid() && dsp_sim_counts().alive) {
        fputs("stand-in: leak: a descriptor, an ION handle or a session of FastRPC\n", stderr);
    }
}

struct dsp_counts dsp_sim_counts(void) {
    pthread_mutex_lock(&lock);
    const struct dsp_counts copy = counts;
    pthread_mutex_unlock(&lock);
    return copy;
}

void dsp_sim_fail(unsigned long code, unsigned nth, int error) {
    pthread_mutex_lock(&lock);
    failure = (struct failure){code, nth, error};
    pthread_mutex_unlock(&lock);
}

bool dsp_sim_failed(void) {
    pthread_mutex_lock(&lock);
    const bool failed = failure.code && !failure.countdown;
    failure = (struct failure){0};
    pthread_mutex_unlock(&lock);
    return failed;
}
