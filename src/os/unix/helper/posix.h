#ifndef POSIX_H
#define POSIX_H

#include <stddef.h>

// Writes all of `bytes` to the host's socket, or exits.
void write_to_host(const char *bytes, size_t size);

#endif
