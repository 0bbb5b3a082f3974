// Tells libtgrt's calls from those of a driver or of this program.

#ifndef LIBRARY_H
#define LIBRARY_H

#include <stdbool.h>

// In a function that takes the place of one of libc's.
#define CALLED_BY_LIBTGRT is_in_libtgrt(__builtin_return_address(0))

// False until `locate_libtgrt` has been called.
bool is_in_libtgrt(const void *address);
void locate_libtgrt(void);

#endif
