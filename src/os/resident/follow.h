// What every resident program does, to serve only its host, and neither outlive nor hinder it.

#ifndef FOLLOW_H
#define FOLLOW_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// The host ends an idle program sooner, unless it is stopped or has become another program.
enum { LONGEST_IDLE_SECONDS = 90 };

// Makes this process exit when its parent's process ends. It takes SIGUSR1 for that, whose handler
// first calls `clean_up`, unless that is NULL.
void follow_host(void (*clean_up)(void));

// Closes every descriptor but the standard three and that of the log of file accesses.
void close_inherited(void);

// Adds the loaded libraries to the log of file accesses, if there is one. Call it before replying.
void record_libraries(void);

// As `fork`, for a child that leads a process group.
pid_t fork_worker(void);

// Waits until `worker` ends, without reaping it, or until the host says to stop. Returns whether
// the host did.
bool await_worker(pid_t worker);

// The most that Linux lets one message carry.
enum { MOST_DESCRIPTORS = 253 };

struct descriptors {
    size_t count;
    int numbers[MOST_DESCRIPTORS];
};

// Reads `size` bytes of a request, and into `attached`, unless it is NULL, what came with them.
// Fails if they end early, or come from anyone but the host as the user who started this process.
bool receive(int socket, void *bytes, size_t size, struct descriptors *attached);

#endif
