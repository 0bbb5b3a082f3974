// Scenarios that mishandle a failure, each in a way that one of the sweep's checks must catch.

#include <sys/mman.h>
#include <unistd.h>

#include "plan.h"
#include "scenario.h"

// Does something that can fail, and says whether a fault hit it.
static bool meets_fault(void) {
    const unsigned hit = plan->hit;
    tg_buffer *buffer = NULL;
    tg_alloc(device, 4 * MIB, NULL, &buffer);
    tg_free(buffer);
    return plan->hit > hit;
}

void leak_descriptor(void) { CHECK(!meets_fault() || dup(STDOUT_FILENO) >= 0); }

void leak_mapping(void) {
    CHECK(!meets_fault() ||
          mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

void leak_block(void) { CHECK(!meets_fault() || !tg_signal_create(&(tg_signal *){NULL})); }

void leak_child(void) {
    if (meets_fault() && !fork()) {
        _exit(0);
    }
}

void leak_file(void) {
    if (meets_fault()) {
        write_text("litter", "", 0);
    }
}

void leak_buffer(void) {
    // Only once, or the heap would give it away first.
    static bool has_leaked;
    if (plan->outcome.hit && !has_leaked) {
        has_leaked = true;
        CHECK_OK(tg_alloc(device, 4, NULL, &(tg_buffer *){NULL}));
    }
}

void remember_failure(void) {
    static bool has_failed;
    if (has_failed) {
        file_buffer("absent", 1);
    }
    has_failed = meets_fault();
}
