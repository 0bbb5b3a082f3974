// The process in which a scenario meets its faults. It is new, so that they hit first uses too.

#ifndef SUBJECT_H
#define SUBJECT_H

#include "scenario.h"

// Follows the plan, and exits. Whatever it prints is a complaint. With `follows_kill`, it first
// looks at what the last subject left.
_Noreturn void be_subject(const struct scenario *scenario, bool follows_kill);

#endif
