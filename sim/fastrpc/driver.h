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

enum { PAGE = 4096, MAX_HEAP_MAPPINGS = 16 };

// A loaded library. `base` and `entry` are addresses in the shell.
struct library {
    uint32_t handle, base, size, entry;
    struct library *next;
};

// A request from the DSP, on its way through the listener.
struct dsp_request {
    uint32_t context, handle, scalars, result;
    const uint8_t *bytes;
    size_t size;
    // Where the reply goes, or NULL.
    const struct remote_arg *outs;
    // Whether the listener has received the request, and whether it has replied.
    bool is_taken, is_answered;
};

// One open of /dev/adsprpc-smd, and the process on the DSP that it makes.
struct session {
    // A reference count: one for the descriptor, and one for each ioctl in progress. Closing the
    // descriptor does not wake a blocked listener.
    unsigned references;
    // How far set-up has got. The stages follow open, GETINFO, CONTROL, INIT and LISTEN.
    enum { OPENED, DSP_SELECTED, CONTROL_DONE, RUNNING, LISTENING } stage;
    // What every call returns once the process has ended, or 0.
    int end_result;
    // Whether a thread is running a call on the simulated DSP, which runs one call at a time.
    bool is_busy;
    bool has_listener, has_host_services, has_voted;
    pid_t qemu;
    // The socket to the shell, and a pipe whose closing kills qemu.
    int socket, kill_pipe;
    struct imports imports;
    // The handle of the host's apps_std interface, which reads files.
    uint32_t files;
    // The request that awaits the listener's reply, or NULL.
    struct dsp_request *dsp_request;
    // The ranges that MMAP has added to the DSP's heap. A size of 0 marks a free element.
    struct unmap heap_mappings[MAX_HEAP_MAPPINGS];
    struct library *libraries;
};

// intercept.c
extern pthread_mutex_t lock;
extern pthread_cond_t state_changed;
extern struct dsp_counts counts;
enum kind { FOREIGN, ION_DEVICE, ION_MEMORY, RPC_DEVICE };
int track_descriptor(int descriptor, enum kind kind);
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
extern struct session *running_session;
extern enum dsp_moment planned_reset;
int session_ioctl(struct session *session, unsigned long code, void *argument);
void session_release(struct session *session);
void session_reset(struct session *session);
void acquire_dsp(struct session *session);
void release_dsp(struct session *session);

// listener.c
int listener_invoke(struct session *session, const struct invoke *invoke);
int call_listener(struct session *session, uint32_t handle, uint32_t scalars,
                  const struct remote_arg *args);
int open_host_interface(struct session *session, const char *interface, uint32_t *handle);

// fetch.c
// Gets a file from the listener, or NULL. The caller frees it.
uint8_t *fetch_file(struct session *session, const char *name, size_t *size);

// libraries.c
int library_invoke(struct session *session, const struct invoke_attrs *call);

// loader.c

// Links a shared object into the shell. Returns NULL, or the reason for the failure.
const char *load_library(struct session *session, const uint8_t *file, size_t size,
                         const char *entry, struct library *library);

// qemu.c
int qemu_start(struct session *session, const void *shell, size_t size);
void qemu_stop(struct session *session);
// Runs a command in the shell. If the shell has crashed, resets the DSP and returns false.
bool qemu_command(struct session *session, const struct shell_command *shell_command,
                  const struct remote_arg *args, struct shell_reply *shell_reply);

#endif
