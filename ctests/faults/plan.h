// Says which operations must fail, and records which did. The plan is in memory shared between the
// parent and the child, because the parent fails system calls and the child fails driver calls.

#ifndef PLAN_H
#define PLAN_H

#include <stdatomic.h>
#include <stdbool.h>

enum fault {
    NO_FAULT,
    // FAIL_ONE fails the nth operation. FAIL_ONWARD also fails every later operation.
    FAIL_ONE,
    FAIL_ONWARD,
    // Every operation that allows it is interrupted once, or transfers only half of its bytes.
    INTERRUPT_ALL,
    SHORTEN_ALL,
    // The process is killed as it starts the nth operation.
    KILL,
};

struct plan {
    enum fault fault;
    unsigned nth;
    atomic_bool is_armed;
    // The operations that were counted, and that were failed, since the last call to `arm`.
    atomic_uint operations_seen, faults_injected;
    // The name of the first failed operation, and the NUL-separated causes since the last `arm`. An
    // error message must contain one of the causes.
    char first_operation[80], causes[2048];
    atomic_uint causes_length;
    // Switching a GPU's context was failed, so leaks that the stand-in reports are expected.
    bool context_switch_failed;
    // The outcome of the child's first run of the scenario.
    struct {
        unsigned faults_injected;
        bool gave_error;
    } outcome;
};

extern struct plan *plan;

// Start and stop injecting the plan's faults.
void arm(void);
void disarm(void);

// Counts an operation, and says whether it is to fail or be killed.
bool should_inject(void);

// Records that `operation` was failed. A resulting error must contain `cause`, which may be "".
void record_injection(const char *operation, const char *cause);

// Returns whether `message` contains one of the recorded causes.
bool names_a_cause(const char *message);

#endif
