/* Exits with an error message. This program cannot recover from any failure, so none is returned.
 */
#ifndef GPT2_FAIL_H
#define GPT2_FAIL_H

#include <stddef.h>

/* Prints "gpt2: " and the message on standard error, and exits with status 1. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns `count` zeroed elements, or fails. */
void *allocate(size_t count, size_t size);

#endif
