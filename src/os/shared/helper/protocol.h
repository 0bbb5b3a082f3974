// Requests and replies, in the encoding of src/compile/encoding.rs: little-endian numbers, and
// strings that are preceded by their length.

#ifndef PROTOCOL_H
#define PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

// As `malloc`, but ends the process if memory runs out.
void *allocate(size_t size);

// Waits for a request, begins an empty reply, and returns the request's kind.
uint32_t next_request(void);

// These read the rest of the request. They exit if the host has closed the connection.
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

// These add to the reply.
void put_u32(uint32_t value);
void put_u64(uint64_t value);
void put_bytes(const char *bytes, size_t size);
void put_string(const char *text);

void send_reply(void);

#endif
