// What every resident program does first, so that it neither outlives its host nor hinders it.

#ifndef FOLLOW_H
#define FOLLOW_H

// The host ends an idle program sooner, unless it is stopped or has become another program.
enum { LONGEST_IDLE_SECONDS = 90 };

// Makes this process exit when its parent's process ends. It takes SIGUSR1 for that.
void follow_host(void);

// Closes every descriptor but the standard three.
void close_inherited(void);

#endif
