// What every helper process needs from the system. ../helper.rs is the host's side.

#ifndef HELPER_H
#define HELPER_H

#include <stdbool.h>
#include <stddef.h>

// Call this first. It names the process, closes the host's descriptors, and makes the process exit
// when the host does. Before such an exit a signal handler calls `clean_up`, unless that is NULL.
void start_helper(const char *name, void (*clean_up)(void));

// While `is_idle`, the process is killed after a time limit. The host ends an idle helper sooner,
// unless the host is stopped or has called `exec`.
void set_idle(bool is_idle);

// Reads `size` bytes of a request. It exits if the host has closed the socket, or if the bytes were
// sent by another process or user.
void receive_from_host(void *bytes, size_t size);

// Sends a whole reply, or exits.
void send_to_host(const char *bytes, size_t size);

// As `start_helper`, for compilers that leave temporary files when they crash or are killed. It
// calls `serve(argv)` in a worker process, on a large stack. The first process waits for the
// worker, removes the worker's temporary folder, and then ends as the worker did.
int run_supervised(const char *name, void *(*serve)(void *), char **argv);

// In the worker: makes a new temporary folder and sets TMPDIR to it.
void make_temporary_folder(void);
void remove_temporary_folder(void);

#endif
