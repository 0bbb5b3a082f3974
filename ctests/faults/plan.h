// Which operations are to fail, and which did. It is in memory that the sweep shares with its
// subject, since system calls are failed from outside and a driver's calls from inside.

#ifndef PLAN_H
#define PLAN_H

#include <stdatomic.h>
#include <stdbool.h>

enum fault {
    NO_FAULT,
    // The nth operation fails; or it and all after it do.
    FAIL_ONE,
    FAIL_ONWARD,
    // Every operation that can be is interrupted once, or moves half of its bytes.
    INTERRUPT_ALL,
    SHORTEN_ALL,
    // The process is killed as it starts the nth operation.
    KILL,
};

struct plan {
    enum fault fault;
    unsigned nth;
    atomic_bool is_armed;
    // Since it was last armed: the operations that were counted, and those that were hit.
    atomic_uint seen, hit;
    // The subject's first hit, and for each since arming a text by which an error would name it.
    char first[80], causes[2048];
    atomic_uint causes_length;
    // A GPU's context could not be switched, which excuses what the stand-in then reports.
    bool lost_context;
    // How the subject's first run went.
    struct {
        unsigned hit;
        bool gave_error;
    } outcome;
};

extern struct plan *plan;

void arm(void);
void disarm(void);

// Counts an operation, and says whether it is to fail or be killed.
bool is_due(void);

// Notes that `operation` was hit. An error that comes of it must contain `cause`, which may be "".
void note_hit(const char *operation, const char *cause);

bool names_a_cause(const char *message);

#endif
