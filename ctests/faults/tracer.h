// Fails a child's system calls with ptrace, which unlike LD_PRELOAD also sees those that bypass
// libc. The child's threads are followed; the programs that it starts are not.

#ifndef TRACER_H
#define TRACER_H

#include <stdbool.h>
#include <sys/types.h>

// The child calls this first.
void start_being_traced(void);

// Injects the plan's faults until the child ends, and returns its wait status. With
// `refuse_tmpfile`, every open with O_TMPFILE fails as unsupported.
int trace(pid_t child, bool refuse_tmpfile);

#endif
