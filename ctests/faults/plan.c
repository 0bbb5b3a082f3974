#include "plan.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

struct plan *plan;

void arm(void) {
    plan->seen = plan->hit = plan->causes_length = 0;
    plan->is_armed = true;
    // It is ignored, but stops this thread for the tracer, which had let it run free.
    raise(SIGWINCH);
}

void disarm(void) { plan->is_armed = false; }

bool is_due(void) {
    const enum fault fault = plan->fault;
    if (!plan->is_armed || (fault != FAIL_ONE && fault != FAIL_ONWARD && fault != KILL)) {
        return false;
    }
    const unsigned number = ++plan->seen;
    return fault == FAIL_ONWARD ? number >= plan->nth : number == plan->nth;
}

void note_hit(const char *operation, const char *cause) {
    if (!plan->hit++ && !plan->outcome.hit) {
        snprintf(plan->first, sizeof plan->first, "%s", operation);
    }
    if (!names_a_cause(cause)) {
        const unsigned size = strlen(cause) + 1, at = atomic_fetch_add(&plan->causes_length, size);
        if (at + size < sizeof plan->causes) {
            memcpy(plan->causes + at, cause, size);
        }
    }
}

bool names_a_cause(const char *message) {
    const unsigned length = plan->causes_length;
    for (unsigned at = 0; at < length && at < sizeof plan->causes;) {
        if (strstr(message, plan->causes + at)) {
            return true;
        }
        at += strlen(plan->causes + at) + 1;
    }
    return false;
}
