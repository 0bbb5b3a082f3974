// Makes the arguments of a call, remembers what is wrong with them, and judges the result.
//
// All but `take_step` belong in the argument list of a CALL. What they return is on the heap and
// exactly as large as promised, so that a sanitizer sees a stray access, and lasts for the step.

#ifndef JUDGE_H
#define JUDGE_H

#include "functions.h"
#include "objects.h"

void take_step(struct function *function, enum mood mood, bool is_in_callback);

// Whether the call succeeded. One that breaks a rule ends the process.
#define CALL(function, ...) judge((void (*)(void))function, function(__VA_ARGS__))
bool judge(void (*function)(void), tg_status status);

// Counts a call of a function that returns no status.
void count_call(void (*function)(void));

// The status of the step's last call.
tg_status last_status(void);

// The handle of an object, where NULL is a mistake, and where it is not.
void *use(struct object object);
void *use_or_null(struct object object);

// A copy of `size` bytes, or of zeros if `bytes` is NULL.
void *copy_of(const void *bytes, size_t size);

// A copy of `*count` items, or now and then NULL with any count.
const void *array_of(const void *items, size_t *count, size_t item_size);

// Room for a result, or now and then NULL. After a success `result` has it.
void *out(size_t size);
const void *result(void);
#define NEW_HANDLE out(sizeof(void *))
void *new_handle(void);

// A struct to be read or to be filled in, whose `struct_size` may be too short or too long.
const void *options_of(const void *options, size_t size);
void *info_of(size_t size);
#define OPTIONS(type, ...) options_of(&(type){__VA_ARGS__}, sizeof(type))
#define INFO(type) info_of(sizeof(type))

#endif
