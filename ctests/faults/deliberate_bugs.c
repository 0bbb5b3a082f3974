// Scenarios with deliberate bugs, which test that each of the sweep's checks can fail.

#include <sys/mman.h>
#include <unistd.h>

#include "plan.h"
#include "scenario.h"

// Makes a call that can fail, and returns whether a fault was injected into it.
static bool is_fault_injected(void) {
    const unsigned injected_before = plan->faults_injected;
    tg_buffer *buffer = NULL;
    tg_alloc(device, 4 * MIB, NULL, &buffer);
    tg_free(buffer);
    return plan->faults_injected > injected_before;
}

void leak_descriptor(void) { CHECK(!is_fault_injected() || dup(STDOUT_FILENO) >= 0); }

void leak_mapping(void) {
    CHECK(!is_fault_injected() ||
          mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

void leak_block(void) { CHECK(!is_fault_injected() || !tg_signal_create(&(tg_signal *){NULL})); }

void leak_child(void) {
    if (is_fault_injected() && !fork()) {
        _exit(0);
    }
}

void leak_file(void) {
    if (is_fault_injected()) {
        write_whole_file("leaked", "", 0);
    }
}

void leak_buffer(void) {
    // Leak only once, or the heap check would catch the leak before the driver check does.
    static bool has_leaked;
    if (plan->outcome.faults_injected && !has_leaked) {
        has_leaked = true;
        CHECK_OK(tg_alloc(device, 4, NULL, &(tg_buffer *){NULL}));
    }
}

void remember_failure(void) {
    static bool has_failed;
    if (has_failed) {
        file_buffer("absent", 1);
    }
    has_failed = is_fault_injected();
}
