// The API's functions: the step of each, and how often it has been called and has succeeded.

#ifndef FUNCTIONS_H
#define FUNCTIONS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// The kinds of device on which a function can succeed.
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

// A function that has never been called, or could have succeeded and has not. Else NULL.
struct function *unproven_function(void);

// For a step that starts a process: whether to go on with it.
bool can_afford(void (*address)(void));

extern atomic_ulong total_calls;

void print_functions(bool each);

#endif
