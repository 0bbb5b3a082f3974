// Distinguishes calls made by libtgrt from calls made by a driver or by this program.

#ifndef LIBRARY_H
#define LIBRARY_H

#include <stdbool.h>

// For use inside a function that overrides a libc function.
#define CALLED_BY_LIBTGRT is_in_libtgrt(__builtin_return_address(0))

// False until `locate_libtgrt` has been called.
bool is_in_libtgrt(const void *address);
void locate_libtgrt(void);

#endif
