// The messages between the stand-in and its shell, which runs under qemu. Every field is 32 bits,
// so both lay them out alike.

#ifndef WIRE_H
#define WIRE_H

#include <stdint.h>

enum { MAX_BUFFERS = 4, MAX_HANDLES = 30, BUFFER_BYTES = 1 << 16 };

// The shell's first message, sent once it is ready.
struct imports {
    uint32_t mmap, munmap, time, power;
};

// The commands: allocate memory in the shell, write to it, free it, and call a library's entry.
enum { RESERVE, FILL, RELEASE, CALL };

// FILL is followed by `size` bytes, and CALL by its in-buffers.
struct shell_command {
    uint32_t kind, address, size;
    uint32_t scalars, host_pid, buffer_sizes[MAX_BUFFERS];
    struct handle {
        int32_t descriptor;
        uint32_t size;
    } handles[MAX_HANDLES];
};

// How a library broke the rules of the HAP_ functions. libraries.c has the message for each.
enum misuse { NO_MISUSE, NOT_PASSED, PAST_THE_END, BAD_MAPPING, NOT_MAPPED, LEFT_MAPPED, BAD_VOTE };

// The reply to CALL is followed by its out-buffers.
struct shell_reply {
    uint32_t result, misuse, votes, busy_us;
};

#endif
