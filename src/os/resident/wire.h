// Requests and replies, in the encoding of src/compile/encoding.rs: little-endian numbers, and
// strings after their length. Requests come on standard input, a socket that the replies share.

#ifndef WIRE_H
#define WIRE_H

#include <stddef.h>
#include <stdint.h>

// As `malloc`, but ends the process if memory runs out.
void *allocate(size_t size);

// Reading ends the process once the host has hung up.
uint32_t get_u32(void);
uint64_t get_u64(void);
// The caller frees the string, which is followed by a NUL. `size` may be NULL.
char *get_string(size_t *size);

// Strings, followed by a NULL.
struct list {
    size_t count;
    char **items;
};

struct list get_list(void);
void free_list(struct list list);

void begin_reply(void);
void put_u32(uint32_t value);
void put_u64(uint64_t value);
void put_bytes(const char *bytes, size_t size);
void put_string(const char *text);
void send_reply(void);

#endif
