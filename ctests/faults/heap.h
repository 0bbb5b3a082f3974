// Takes the place of malloc and its kin, to count libtgrt's blocks apart from a driver's.

#ifndef HEAP_H
#define HEAP_H

// Keeps malloc from mapping memory, so that failing mmap does not fail it.
void confine_malloc(void);

long live_blocks(void);

#endif
