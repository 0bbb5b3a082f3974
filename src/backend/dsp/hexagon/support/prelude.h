// The files of this folder are compiled as one, in the order that shared_object.rs gives, starting
// here.

#include <stddef.h>
#include <stdint.h>

// A kernel may take the name of any routine, so none calls another by a name that C leaves free.
#define ROUTINE __attribute__((weak))
#define INLINE static inline __attribute__((always_inline))
