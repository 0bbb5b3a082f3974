// Aborts the process if one activity takes over two minutes, and prints what each thread is doing.

#ifndef WATCHDOG_H
#define WATCHDOG_H

enum { WATCHED_THREADS = 16 };

void start_watchdog(void);
void stop_watchdog(void);

// Records the activity that `thread` is starting. NULL means that the thread has finished.
void watch(unsigned thread, const char *activity);

#endif
