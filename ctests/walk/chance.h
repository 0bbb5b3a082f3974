// The walk's random choices. Each thread's follow from the seed; how threads interleave does not.

#ifndef CHANCE_H
#define CHANCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What a step does to its arguments.
enum mood { SOUND, BAD_HANDLES, WILD };

extern _Thread_local struct chance {
    uint64_t state;
    enum mood mood;
} chance;

uint64_t any_bits(void);
uint64_t below(uint64_t limit);
bool one_in(uint64_t count);

#define ONE_OF(type, ...)                                                                          \
    ((type[]){__VA_ARGS__}[below(sizeof((type[]){__VA_ARGS__}) / sizeof(type))])

// Whether to spoil the next argument.
bool wild(void);

// A size that no memory or disk has room for, often at the edge of overflow.
size_t absurd(void);

// These give their argument, unless they spoil it.
size_t size_or_absurd(size_t size);
uint32_t code_or_junk(uint32_t code);
const char *name_or_junk(const char *name);

// A size for a new buffer.
size_t any_size(void);

// No more than a millisecond.
uint64_t brief_timeout(void);

#endif
