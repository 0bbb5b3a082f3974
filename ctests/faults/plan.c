#include "plan.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

struct plan *plan;
// Several threads may hit the fault at once, and must not read a partly written cause.
static pthread_mutex_t causes_lock = PTHREAD_MUTEX_INITIALIZER;

void arm(void) {
    plan->operations_seen = plan->faults_injected = plan->causes_length = 0;
    plan->is_armed = true;
    // The signal is ignored, but stops this thread so that the tracer can start tracing its system
    // calls.
    raise(SIGWINCH);
}

void disarm(void) { plan->is_armed = false; }

bool should_inject(void) {
    const enum fault fault = plan->fault;
    if (!plan->is_armed || (fault != FAIL_ONE && fault != FAIL_ONWARD && fault != KILL)) {
        return false;
    }
    const unsigned number = ++plan->operations_seen;
    return fault == FAIL_ONWARD ? number >= plan->nth : number == plan->nth;
}

static bool contains_a_cause(const char *message) {
    for (unsigned at = 0; at < plan->causes_length; at += strlen(plan->causes + at) + 1) {
        if (strstr(message, plan->causes + at)) {
            return true;
        }
    }
    return false;
}

void record_injection(const char *operation, const char *cause) {
    if (!plan->faults_injected++ && !plan->outcome.faults_injected) {
        snprintf(plan->first_operation, sizeof plan->first_operation, "%s", operation);
    }
    pthread_mutex_lock(&causes_lock);
    const unsigned size = strlen(cause) + 1, at = plan->causes_length;
    if (!contains_a_cause(cause) && at + size <= sizeof plan->causes) {
        memcpy(plan->causes + at, cause, size);
        plan->causes_length = at + size;
    }
    pthread_mutex_unlock(&causes_lock);
}

bool names_a_cause(const char *message) {
    pthread_mutex_lock(&causes_lock);
    const bool is_named = contains_a_cause(message);
    pthread_mutex_unlock(&causes_lock);
    return is_named;
}
