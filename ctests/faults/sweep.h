// Gives each fault of a scenario a subject of its own, and looks at what that leaves behind.

#ifndef SWEEP_H
#define SWEEP_H

#include "scenario.h"

struct tally {
    // Runs in which an operation was failed, and those of them that gave an error.
    unsigned points, errors;
    // Operations that were interrupted or cut short, and runs that were killed.
    unsigned disturbed, kills;
    // Runs that did not go as they should. Each has been described on standard output.
    unsigned complaints;
};

// It works in the present folder. With a `seed` other than 0, it tries only a sample.
struct tally sweep(const struct scenario *scenario, unsigned seed);

#endif
