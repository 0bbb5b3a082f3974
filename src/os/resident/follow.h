// What every resident program does, to serve only its host, and neither outlive nor hinder it.

#ifndef FOLLOW_H
#define FOLLOW_H

#include <stdbool.h>
#include <stddef.h>

// The host ends an idle program sooner, unless it is stopped or has become another program.
enum { LONGEST_IDLE_SECONDS = 90 };

// Makes this process exit when its parent's process ends. It takes SIGUSR1 for that.
void follow_host(void);

// Closes every descriptor but the standard three.
void close_inherited(void);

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
