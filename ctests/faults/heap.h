// Overrides malloc and related functions, to count libtgrt's heap blocks separately from a
// driver's.

#ifndef HEAP_H
#define HEAP_H

// Stops malloc from calling mmap, so that an injected mmap failure does not make malloc fail.
void confine_malloc(void);

// Returns the number of blocks that libtgrt has allocated and not freed.
long live_blocks(void);

#endif
