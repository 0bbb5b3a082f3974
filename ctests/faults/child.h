// The child process that runs a scenario under faults. Each injection point gets a new child, so
// that faults also reach one-time initialisation.

#ifndef CHILD_H
#define CHILD_H

#include "scenario.h"

// Runs the scenario under the plan, and exits. Any output counts as a failure. With `follows_kill`,
// the child first checks the files that the killed child left.
_Noreturn void run_in_child(const struct scenario *scenario, bool follows_kill);

#endif
