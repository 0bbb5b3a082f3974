// Runs a scenario once for each injection point, each time in a new child, and checks for leaks.

#ifndef SWEEP_H
#define SWEEP_H

#include "scenario.h"

struct tally {
    // Runs in which an operation was failed, and those of them that gave an error.
    unsigned points, errors;
    // Operations that were interrupted or cut short, and runs that were killed.
    unsigned interrupted, kills;
    // Runs that failed a check. Each has been described on standard output.
    unsigned failures;
};

// Works in the current folder. With a `seed` other than 0, only a sample of the points is tried.
struct tally sweep(const struct scenario *scenario, unsigned seed);

#endif
