// Looking at this process from within.

#ifndef PROCESS_H
#define PROCESS_H

// How many entries a folder has, such as /proc/self/task.
int count_entries(const char *folder);

// Gives the other threads a while to go to sleep. Closing a device does not block, so a worker may
// still be releasing its objects, which a stand-in driver would report as leaks at exit.
void wait_for_idle_threads(void);

#endif
