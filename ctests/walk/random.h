// Random choices. The seed determines each thread's numbers, but not how the threads interleave.

#ifndef RANDOM_H
#define RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Which arguments a step makes invalid.
enum mode { ALL_VALID, BAD_HANDLES, BAD_ARGUMENTS };

extern _Thread_local struct generator {
    uint64_t state;
    enum mode mode;
} generator;

uint64_t any_bits(void);
uint64_t random_below(uint64_t limit);
bool one_in(uint64_t count);

#define ONE_OF(type, ...)                                                                          \
    ((type[]){__VA_ARGS__}[random_below(sizeof((type[]){__VA_ARGS__}) / sizeof(type))])

// Returns whether to make the next argument invalid.
bool should_corrupt(void);

// Returns a size too large for any memory or disk, often close to overflow.
size_t huge_size(void);

// These return their argument, or an invalid value if `should_corrupt` says so.
size_t size_or_huge(size_t size);
uint32_t code_or_junk(uint32_t code);
const char *name_or_junk(const char *name);

// A size for a new buffer.
size_t any_size(void);

// No more than a millisecond.
uint64_t brief_timeout(void);

#endif
