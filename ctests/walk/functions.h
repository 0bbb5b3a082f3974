// The table of API functions, with the step that calls each and counts of its calls and successes.

#ifndef FUNCTIONS_H
#define FUNCTIONS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// A step lists the kinds of device on which its function can succeed, or uses this for all kinds.
#define ANYWHERE NULL

struct function {
    const char *name;
    void (*address)(void), (*step)(void);
    unsigned weight;
    const char *kinds;
    atomic_ulong calls, successes;
};

// Defines the step of a function, which is taken in proportion to `weight`.
#define STEP(name_, weight_, kinds_)                                                               \
    static void step_##name_(void);                                                                \
    __attribute__((constructor)) static void register_##name_(void) {                              \
        static struct function function = {                                                        \
            #name_, (void (*)(void))name_, step_##name_, weight_, kinds_, 0, 0};                   \
        register_function(&function);                                                              \
    }                                                                                              \
    static void step_##name_(void)

void register_function(struct function *function);

// Fails unless each function that tgrt.h declares has a step.
void check_every_function_has_a_step(void);

struct function *function_at(void (*address)(void));
struct function *any_function(void);

// Returns a function that has never been called, or that can succeed here but has not yet; else
// NULL.
struct function *function_still_to_cover(void);

// Returns whether to take a slow step: always until its function has succeeded, and rarely after.
bool should_run_slow_step(void (*address)(void));

extern atomic_ulong total_calls;

void print_functions(bool each);

#endif
