#include "drivers.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "../../sim/fastrpc/controls.h"
#include "check.h"
#include "library.h"
#include "plan.h"

#pragma weak dsp_sim_counts

// Injected errors are out-of-memory errors, since any call may return one.
enum { GPU_OUT_OF_MEMORY = 2, CL_OUT_OF_HOST_MEMORY = -6 };

// The drivers' parameters are all integers or pointers, and passing too many is harmless.
typedef uintptr_t word;
#define EACH_WORD(f)                                                                               \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13)
#define PARAMETER(i) word word_##i
#define ARGUMENT(i) word_##i
#define ELEMENT(i) words[i]
typedef word driver_function(EACH_WORD(PARAMETER));

// The indexes of an OpenCL function's status and event output parameters; 0 if it has none.
static const struct outputs {
    const char *name;
    int status, event;
} opencl_outputs[] = {
    {"clCreateContext", 5, 0},
    {"clCreateCommandQueue", 3, 0},
    {"clCreateCommandQueueWithProperties", 3, 0},
    {"clCreateBuffer", 4, 0},
    {"clCreateSubBuffer", 4, 0},
    {"clCreateImage", 5, 0},
    {"clCreateProgramWithSource", 4, 0},
    {"clCreateProgramWithBinary", 6, 0},
    {"clCreateKernel", 2, 0},
    {"clCreateUserEvent", 1, 0},
    {"clEnqueueMapBuffer", 9, 8},
    {"clEnqueueUnmapMemObject", 0, 5},
    {"clEnqueueMigrateMemObjects", 0, 6},
    {"clEnqueueReadBuffer", 0, 8},
    {"clEnqueueWriteBuffer", 0, 8},
    {"clEnqueueCopyBuffer", 0, 8},
    {"clEnqueueFillBuffer", 0, 8},
    {"clEnqueueReadImage", 0, 10},
    {"clEnqueueWriteImage", 0, 10},
    {"clEnqueueNDRangeKernel", 0, 8},
    {"clEnqueueMarkerWithWaitList", 0, 3},
    {"clEnqueueBarrierWithWaitList", 0, 3},
};

static struct forwarded {
    char name[64];
    driver_function *function;
} forwarded[512];
static pthread_mutex_t forwarded_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_long opencl_references;
static bool is_intercepting;

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

static bool has_any(const char *name, const char *const *parts) {
    while (*parts && !strstr(name, *parts)) {
        parts++;
    }
    return *parts;
}
#define HAS_ANY(name, ...) has_any(name, (const char *const[]){__VA_ARGS__, NULL})

static struct outputs outputs_of(const char *name) {
    for (size_t i = 0; i < COUNT(opencl_outputs); i++) {
        if (!strcmp(opencl_outputs[i].name, name)) {
            return opencl_outputs[i];
        }
    }
    if (starts_with(name, "clCreate") || starts_with(name, "clEnqueue")) {
        FAIL("opencl_outputs needs a row for %s", name);
    }
    return (struct outputs){name, 0, 0};
}

// Calls the real function and, if it succeeds, updates the count of live OpenCL references.
static word call_and_count(const struct forwarded *entry, struct outputs outputs,
                           const word *words) {
    const word result = entry->function(EACH_WORD(ELEMENT));
    if (outputs.status ? result != 0 : (int)result == 0) {
        opencl_references +=
            starts_with(entry->name, "clCreate") + starts_with(entry->name, "clRetain") +
            (outputs.event && words[outputs.event]) - starts_with(entry->name, "clRelease");
    }
    return result;
}

// Stands between libtgrt and one driver function: injects a failure if one is due, and otherwise
// calls the function.
static word forward(const struct forwarded *entry, const word *words) {
    const struct outputs outputs = outputs_of(entry->name);
    // Nothing can be freed without switching the context, so these calls fail at most once per
    // child.
    const bool switches_context = HAS_ANY(entry->name, "CtxGetCurrent", "CtxSetCurrent") ||
                                  !strcmp(entry->name, "hipGetDevice") ||
                                  !strcmp(entry->name, "hipSetDevice");
    if ((switches_context && (plan->fault != FAIL_ONE || plan->outcome.faults_injected)) ||
        !should_inject()) {
        return call_and_count(entry, outputs, words);
    }
    record_injection(entry->name, entry->name);
    plan->context_switch_failed |= switches_context;
    // These calls do their work and then report the error, as real drivers do when earlier work has
    // faulted. Otherwise no caller could avoid a leak, or know when memory is safe to free.
    if (HAS_ANY(entry->name, "Free", "Destroy", "Release", "Unload", "Unregister", "Synchronize",
                "clFinish", "clWaitForEvents")) {
        call_and_count(entry, outputs, words);
    }
    if (outputs.status) {
        *(int *)words[outputs.status] = CL_OUT_OF_HOST_MEMORY;
        return 0;
    }
    return starts_with(entry->name, "cl") ? (word)CL_OUT_OF_HOST_MEMORY : GPU_OUT_OF_MEMORY;
}

// C cannot create functions at run time, so 512 forwarders are defined in advance, one for each
// element of `forwarded`. EACH_SLOT applies `f` to the octal numbers 0000 to 0777.
#define EACH_OF_8(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define EACH_OF_32(f, a, b, c, d) EACH_OF_8(f, a) EACH_OF_8(f, b) EACH_OF_8(f, c) EACH_OF_8(f, d)
#define EACH_OF_64(f, n) EACH_OF_32(f, n##0, n##1, n##2, n##3) EACH_OF_32(f, n##4, n##5, n##6, n##7)
#define EACH_OF_256(f, a, b, c, d)                                                                 \
    EACH_OF_64(f, a) EACH_OF_64(f, b) EACH_OF_64(f, c) EACH_OF_64(f, d)
#define EACH_SLOT(f) EACH_OF_256(f, 00, 01, 02, 03) EACH_OF_256(f, 04, 05, 06, 07)

#define DEFINE_FORWARDER(n)                                                                        \
    static word forward_##n(EACH_WORD(PARAMETER)) {                                                \
        return forward(&forwarded[n], (word[]){EACH_WORD(ARGUMENT)});                              \
    }
#define LIST_FORWARDER(n) forward_##n,
EACH_SLOT(DEFINE_FORWARDER)
static driver_function *const forwarders[] = {EACH_SLOT(LIST_FORWARDER)};

static void *forwarder_for(const char *name, void *function) {
    pthread_mutex_lock(&forwarded_lock);
    size_t i = 0;
    while (forwarded[i].function && strcmp(forwarded[i].name, name)) {
        CHECK(++i < COUNT(forwarded));
    }
    if (!forwarded[i].function) {
        snprintf(forwarded[i].name, sizeof forwarded[i].name, "%s", name);
        memcpy(&forwarded[i].function, &function, sizeof function);
    }
    pthread_mutex_unlock(&forwarded_lock);
    memcpy(&function, &forwarders[i], sizeof function);
    return function;
}

// Looks up the libc function that this file overrides.
#define FIND_REAL(pointer, name) (*(void **)&pointer = dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))

void *dlopen(const char *name, int flags) {
    void *(*real)(const char *, int);
    FIND_REAL(real, "dlopen");
    // Opening a library that is already loaded cannot fail.
    if (is_intercepting && CALLED_BY_LIBTGRT && !real(name, RTLD_LAZY | RTLD_NOLOAD) &&
        should_inject()) {
        record_injection("dlopen", "");
        return real("/", flags);
    }
    return real(name, flags);
}

static void *real_dlsym(void *library, const char *name) {
    void *(*real)(void *, const char *);
    FIND_REAL(real, "dlsym");
    return real(library, name);
}

void *dlsym(void *library, const char *name) {
    // Here RTLD_NEXT would resolve to the FastRPC stand-in, which is the caller and wants libc's
    // symbol.
    void *symbol = real_dlsym(
        library == RTLD_NEXT ? dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD) : library, name);
    const bool can_fail =
        (starts_with(name, "cu") || starts_with(name, "hip") || starts_with(name, "cl")) &&
        !HAS_ANY(name, "GetError", "hiprtc", "GetExtensionFunction");
    return symbol && can_fail && is_intercepting && CALLED_BY_LIBTGRT ? forwarder_for(name, symbol)
                                                                      : symbol;
}

// Returns the errno with which a request to ION or FastRPC is to fail, if any.
static int ioctl_fault(uint32_t code, const struct invoke *invoke) {
    static _Thread_local bool was_interrupted;
    const char group = code >> 8;
    if (!plan->is_armed || (group != 'I' && group != 'R')) {
        return 0;
    }
    int error = 0;
    if (plan->fault == INTERRUPT_ALL) {
        error = (was_interrupted = !was_interrupted) ? EINTR : 0;
    } else if (code != ION_FREE && (code != RPC_INVOKE || invoke->handle != PROCESS)) {
        // libtgrt cannot recover from a failure to free a handle or to end the DSP's process, so
        // those are never failed.
        error = should_inject() ? ENOMEM : 0;
    }
    if (error) {
        char operation[32];
        snprintf(operation, sizeof operation, "ioctl %c %u", group, code & 0xff);
        // When one of the listener's ioctls fails, the caller sees only a DSP error and not the
        // errno.
        const bool is_from_listener =
            code == RPC_MMAP || (code == RPC_INVOKE && invoke->scalars == NEXT);
        record_injection(operation, is_from_listener ? "DSP" : strerror(error));
    }
    return error;
}

int ioctl(int descriptor, unsigned long code, ...) {
    va_list arguments;
    va_start(arguments, code);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    int (*real)(int, unsigned long, ...);
    *(void **)&real = real_dlsym(RTLD_NEXT, "ioctl");
    const int error = is_intercepting && CALLED_BY_LIBTGRT ? ioctl_fault(code, argument) : 0;
    if (error) {
        errno = error;
        return -1;
    }
    return real(descriptor, code, argument);
}

void intercept_drivers(void) { is_intercepting = true; }

long live_driver_objects(void) {
    return opencl_references + (dsp_sim_counts ? (long)dsp_sim_counts().alive : 0);
}
