// Setting up what the walk needs, and checking that it leaves nothing behind.

#ifndef WORLD_H
#define WORLD_H

void make_world(char *const *device_names, unsigned count);

// A step that frees every shared object, and waits for what the library owes.
void empty_world(void);

void end_world(void);

#endif
