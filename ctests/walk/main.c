// walk [-v] [-n CALLS] [-s SEED] [DEVICE...]: calls the whole API at random, from eight threads.
//
// The walk uses DISK and the named devices, by default the CPU. -v prints each function's counts.

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "setup.h"
#include "walk.h"
#include "watchdog.h"

enum { WALKERS = 8, TICKER = WALKERS, MAIN };

// The extra calls that the walk may make so that every function succeeds at least once.
enum { EXTRA_CALLS = 500000 };

static unsigned long wanted_calls = 1000000, seed = 1;
static atomic_uint walking = WALKERS, steps_in_callbacks;
static atomic_bool is_over;

static enum mode any_mode(void) {
    return ONE_OF(enum mode, ALL_VALID, ALL_VALID, ALL_VALID, ALL_VALID, BAD_HANDLES, BAD_ARGUMENTS,
                  BAD_ARGUMENTS);
}

void step_inside_callback(uint64_t own_seed) {
    const struct generator outer = generator;
    generator.state = own_seed;
    steps_in_callbacks++;
    if (!is_over && one_in(2)) {
        take_step(any_function(), any_mode(), true);
    }
    steps_in_callbacks--;
    generator = outer;
}

// The function to call next, or NULL when the walk is done.
static struct function *next_function(void) {
    if (total_calls < wanted_calls) {
        return any_function();
    }
    struct function *unproven = function_still_to_cover();
    if (unproven && total_calls > wanted_calls + EXTRA_CALLS) {
        FAIL("%s has never succeeded, in %lu calls", unproven->name, unproven->calls + 0);
    }
    return !unproven || one_in(4) ? unproven : any_function();
}

static void walk_or_tick(unsigned thread, void *unused) {
    (void)unused;
    generator.state = seed << 32 | thread;
    if (thread == TICKER) {
        for (; walking; usleep(200)) {
            watch(thread, "the tick of the signals");
            tick_signals();
        }
    } else {
        for (struct function *function; (function = next_function());) {
            watch(thread, function->name);
            take_step(function, any_mode(), false);
        }
        walking--;
    }
    watch(thread, NULL);
}

int main(int argc, char **argv) {
    bool is_verbose = false;
    for (int option; (option = getopt(argc, argv, "vn:s:")) != -1;) {
        if (option == '?') {
            fprintf(stderr, "usage: %s [-v] [-n CALLS] [-s SEED] [DEVICE...]\n", argv[0]);
            return 2;
        }
        is_verbose |= option == 'v';
        wanted_calls = option == 'n' ? strtoul(optarg, NULL, 0) : wanted_calls;
        seed = option == 's' ? strtoul(optarg, NULL, 0) : seed;
    }
    check_every_function_has_a_step();
    start_watchdog();
    const bool has_names = optind < argc;
    set_up(has_names ? argv + optind : (char *[]){"CPU"}, has_names ? argc - optind : 1);
    run_threads(WALKERS + 1, walk_or_tick, NULL);

    watch(MAIN, "the last steps in callbacks");
    for (is_over = true; steps_in_callbacks;) {
        usleep(1000);
    }
    watch(MAIN, "freeing what is left");
    take_step(&(struct function){.step = free_all_objects}, ALL_VALID, false);
    watch(MAIN, "closing the last devices");
    tear_down();
    stop_watchdog();
    print_functions(is_verbose);
    printf("the walk of seed %lu found nothing wrong\n", seed);
    return 0;
}
