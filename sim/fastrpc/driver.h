// The stand-in's state, and the functions that its files share.
//
// One lock covers everything. Each function here is called with it held, and releases it only to
// wait. Results follow the kernel's convention for an ioctl: 0, minus an errno, or an error from
// the DSP.

#ifndef DRIVER_H
#define DRIVER_H

#include <errno.h>
#include <pthread.h>
#include <sys/types.h>

#include "controls.h"
#include "wire.h"

enum { PAGE = 4096, MAX_GRANTS = 16 };

struct library {
    uint32_t handle, base, size, entry;
    struct library *next;
};

// A request from the DSP, on its way through the listener.
struct question {
    uint32_t context, handle, scalars, result;
    const uint8_t *bytes;
    size_t size;
    // Where the reply goes, or NULL.
    const struct remote_arg *outs;
    bool is_taken, is_answered;
};

// One open of /dev/adsprpc-smd, and the process on the DSP that it makes.
struct session {
    // A reference count: one for the descriptor, and one for each ioctl in progress. Closing the
    // descriptor does not wake a blocked listener.
    unsigned users;
    enum { OPENED, CHOSEN, CONTROLLED, RUNNING, LISTENING } stage;
    // What every call returns once the process has ended, or 0.
    int end;
    // Whether a thread is running a call on the simulated DSP, which runs one call at a time.
    bool is_busy;
    bool has_listener, is_greeted, has_voted;
    pid_t qemu;
    int socket, lifeline;
    struct imports imports;
    uint32_t files;
    struct question *question;
    struct unmap grants[MAX_GRANTS];
    struct library *libraries;
};

// intercept.c
extern pthread_mutex_t lock;
extern pthread_cond_t changed;
extern struct dsp_counts counts;
enum kind { FOREIGN, ION_DEVICE, ION_MEMORY, RPC_DEVICE };
int claim(int descriptor, enum kind kind);
// Reports a broken contract, and returns -EINVAL.
__attribute__((format(printf, 1, 2))) int violation(const char *format, ...);
// calloc, which aborts rather than fail.
void *zeroed(size_t size);

// ion.c
int ion_ioctl(int client, unsigned long code, void *argument);
void ion_closed(int descriptor);
// The size of the memory that `descriptor` shares, or 0 if it is not ION's.
size_t ion_size(int descriptor);
// Maps ION memory into the DSP's address space, if there is room. As in the kernel, it stays mapped
// until it is freed.
bool ion_map(int descriptor);

// session.c
extern struct session *running;
extern enum dsp_moment planned_reset;
int session_ioctl(struct session *session, unsigned long code, void *argument);
void session_leave(struct session *session);
void session_reset(struct session *session);
void take_turn(struct session *session);
void end_turn(struct session *session);

// listener.c
int listener_invoke(struct session *session, const struct invoke *invoke);
int ask(struct session *session, uint32_t handle, uint32_t scalars, const struct remote_arg *args);
int ask_to_open(struct session *session, const char *interface, uint32_t *handle);

// fetch.c
// Gets a file from the listener, or NULL. The caller frees it.
uint8_t *fetch(struct session *session, const char *name, size_t *size);

// libraries.c
int library_invoke(struct session *session, const struct invoke_attrs *call);

// loader.c Links a shared object into the shell. Returns NULL, or the reason for the failure.
const char *load(struct session *session, const uint8_t *file, size_t size, const char *entry,
                 struct library *library);

// qemu.c
int qemu_start(struct session *session, const void *shell, size_t size);
void qemu_stop(struct session *session);
// Has the shell carry out `order`. If it has crashed, the DSP is reset and this returns false.
bool qemu_order(struct session *session, const struct order *order, const struct remote_arg *args,
                struct outcome *outcome);

#endif
