// Builds the arguments of a call, records which are invalid, and checks the result against them.
//
// The argument builders belong in the argument list of a CALL. They return heap blocks of exactly
// the promised size, so that a sanitizer detects overruns. The blocks live until the step ends.

#ifndef CALLS_H
#define CALLS_H

#include "functions.h"
#include "objects.h"
#include "random.h"

// Runs the step of `function`, which makes one or a few calls with random arguments.
void take_step(struct function *function, enum mode mode, bool is_in_callback);

// Makes a call and returns whether it succeeded. A result that breaks a rule ends the process.
#define CALL(function, ...) check_call((void (*)(void))function, function(__VA_ARGS__))
bool check_call(void (*function)(void), tg_status status);

// Counts a call of a function that returns no status.
void count_call(void (*function)(void));

// The status of the step's last call.
tg_status last_status(void);

// Return an object's handle. `use` treats NULL as an invalid handle, and `use_or_null` as valid.
void *use(struct object object);
void *use_or_null(struct object object);

// A copy of `size` bytes, or of zeros if `bytes` is NULL.
void *copy_of(const void *bytes, size_t size);

// Returns a copy of `*count` items, or sometimes NULL with a changed count.
const void *array_of(const void *items, size_t *count, size_t item_size);

// Returns an output pointer, or sometimes NULL. After a success, `result` returns the same pointer.
void *out(size_t size);
const void *result(void);
#define NEW_HANDLE out(sizeof(void *))
void *new_handle(void);

// Return an input or an output struct, whose `struct_size` is sometimes too short or too long.
const void *options_of(const void *options, size_t size);
void *info_of(size_t size);
#define OPTIONS(type, ...) options_of(&(type){__VA_ARGS__}, sizeof(type))
#define INFO(type) info_of(sizeof(type))

#endif
