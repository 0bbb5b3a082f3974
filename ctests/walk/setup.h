// Sets up the walk's devices and files, and checks for leaks at the end.

#ifndef SETUP_H
#define SETUP_H

void set_up(char *const *device_names, unsigned count);

// A step that frees every shared object, and waits for all pending callbacks and release functions.
void free_all_objects(void);

void tear_down(void);

#endif
