// Ends the process, saying who is stuck in what, if one activity outlasts two minutes.

#ifndef WATCHDOG_H
#define WATCHDOG_H

enum { WATCHED_THREADS = 16 };

void start_watchdog(void);
void stop_watchdog(void);

// Says what `thread` is starting on, or with NULL that it has finished.
void watch(unsigned thread, const char *activity);

#endif
