#include <stdlib.h>
#include <string.h>

#include "walk.h"

enum { UNWRITTEN = 0xa5 };

// What is known about the call whose arguments are being built.
struct call {
    struct object live[16];
    unsigned live_count;
    bool has_bad_handle;
    // Describes any other argument that the call must refuse.
    const char *invalid_argument;
    void *out, *out_before;
    size_t out_size;
};

// Steps nest, as a call may run a callback or a release function.
static _Thread_local struct step {
    struct call call;
    tg_status status;
    const void *result;
    bool is_in_callback;
    void *blocks[64];
    unsigned block_count;
} *step;

// The last error is set to this marker after each failure, to detect a failure that sets no
// message.
static const char *const marker = "0x5e17 is not";
static void set_marker(void) { tg_signal_set((tg_signal *)0x5e17, 0); }

void take_step(struct function *function, enum mode mode, bool is_in_callback) {
    struct step present = {.is_in_callback = is_in_callback}, *outer = step;
    step = &present;
    generator.mode = mode;
    function->step();
    while (present.block_count) {
        free(present.blocks[--present.block_count]);
    }
    step = outer;
}

// Returns a description of the API rule that this status breaks, or NULL if it breaks none.
static const char *broken_rule(const struct call *call, tg_status status) {
    if (status == TG_OK) {
        return call->has_bad_handle ? "a handle was bad" : call->invalid_argument;
    }
    if (status < 0 || status > TG_ERROR_CANCELLED || status == TG_ERROR_INTERNAL ||
        status == TG_ERROR_DEVICE_FAULT) {
        return "that status should never occur";
    }
    if (!*tg_last_error() || strstr(tg_last_error(), marker)) {
        return "it set no message";
    }
    if (call->out && memcmp(call->out, call->out_before, call->out_size) != 0) {
        return "it wrote a result";
    }
    if (status != TG_ERROR_INVALID_HANDLE) {
        // A live object, such as a failed queue, can also cause an error, and may be checked first.
        const bool is_only_fault =
            generator.mode == BAD_HANDLES && call->live_count == 0 && !step->is_in_callback;
        return call->has_bad_handle && is_only_fault ? "its only fault was a bad handle" : NULL;
    }
    bool may_be_bad = call->has_bad_handle;
    for (unsigned i = 0; i < call->live_count; i++) {
        may_be_bad |= may_be_freed(call->live[i]);
    }
    return may_be_bad ? NULL : "every handle was live";
}

static void count(struct function *function, bool has_succeeded) {
    function->calls++;
    function->successes += has_succeeded;
    total_calls++;
}

void count_call(void (*function)(void)) { count(function_at(function), true); }

bool check_call(void (*address)(void), tg_status status) {
    struct function *function = function_at(address);
    const char *rule = broken_rule(&step->call, status);
    if (rule) {
        FAIL("%s gave %s, but %s: %s", function->name, tg_status_name(status), rule,
             status == TG_OK ? "" : tg_last_error());
    }
    count(function, status == TG_OK);
    step->status = status;
    step->result = step->call.out;
    step->call = (struct call){0};
    if (status != TG_OK) {
        set_marker();
    }
    return status == TG_OK;
}

tg_status last_status(void) { return step->status; }

void *use(struct object object) {
    struct call *call = &step->call;
    if (object.is_bad) {
        call->has_bad_handle = true;
    } else {
        CHECK(call->live_count < COUNT(call->live));
        call->live[call->live_count++] = object;
    }
    return object.handle;
}

void *use_or_null(struct object object) { return object.handle ? use(object) : NULL; }

void *copy_of(const void *bytes, size_t size) {
    void *block = calloc(1, size ? size : 1);
    CHECK(block && step->block_count < COUNT(step->blocks));
    step->blocks[step->block_count++] = block;
    return bytes ? memcpy(block, bytes, size) : block;
}

static void *null_pointer(void) {
    step->call.invalid_argument = "a pointer was NULL";
    return NULL;
}

const void *array_of(const void *items, size_t *count, size_t item_size) {
    if (should_corrupt() && one_in(4)) {
        *count = one_in(2) ? huge_size() : *count + 1;
        return null_pointer();
    }
    return copy_of(items, *count * item_size);
}

// Saves a copy of an output block, to check later that a failed call did not write to it.
static void *track_output(void *block, size_t size) {
    step->call.out_before = copy_of(block, size);
    step->call.out_size = size;
    return step->call.out = block;
}

void *out(size_t size) {
    if (should_corrupt() && one_in(4)) {
        return null_pointer();
    }
    return track_output(memset(copy_of(NULL, size), UNWRITTEN, size), size);
}

const void *result(void) { return step->result; }

void *new_handle(void) { return *(void *const *)result(); }

// Returns a zeroed struct, sometimes with a wrong `struct_size`. `*size` becomes its real size.
static unsigned char *sized_struct(size_t *size) {
    const uint32_t claimed = should_corrupt() ? ONE_OF(uint32_t, 0, random_below(*size), *size - 1,
                                                       *size + 1 + random_below(64), 4096, 5000)
                                              : *size;
    // No version of any struct is this short.
    if (claimed < 8) {
        step->call.invalid_argument = "struct_size was too short";
    }
    *size = claimed < sizeof claimed ? sizeof claimed : claimed;
    return memcpy(copy_of(NULL, *size), &claimed, sizeof claimed);
}

const void *options_of(const void *options, size_t size) {
    const size_t field = sizeof(uint32_t), known = size;
    unsigned char *copy = sized_struct(&size);
    memcpy(copy + field, (const char *)options + field, (size < known ? size : known) - field);
    if (size > known && one_in(2)) {
        copy[size - 1] = 1;
        step->call.invalid_argument = "an unknown field was set";
    }
    return copy;
}

void *info_of(size_t size) {
    if (should_corrupt() && one_in(4)) {
        return null_pointer();
    }
    unsigned char *info = sized_struct(&size);
    memset(info + sizeof(uint32_t), UNWRITTEN, size - sizeof(uint32_t));
    return track_output(info, size);
}
