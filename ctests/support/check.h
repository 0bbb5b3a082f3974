// Assertions for the C tests. A failed check prints its location and cause, and ends the current
// case.
//
// A failed check calls longjmp, so checks must not be used in a callback that libtgrt calls. Record
// the values in the callback, and check them afterwards.

#ifndef CHECK_H
#define CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cases.h"
#include "tgrt.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// Expands to the `args, count` pair of a launch.
#define ARGS(...) (const tg_arg[]){__VA_ARGS__}, COUNT(((const tg_arg[]){__VA_ARGS__}))

// Takes a format and its arguments, as printf does.
#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

// For integers of any type.
#define CHECK_EQ(actual, expected)                                                                 \
    check_equal(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))

#define CHECK_TEXT(actual, expected) check_text(__FILE__, __LINE__, #actual, actual, expected)

#define CHECK_CONTAINS(text, part) check_contains(__FILE__, __LINE__, #text, text, part)

#define CHECK_BYTES(actual, expected, size)                                                        \
    check_bytes(__FILE__, __LINE__, #actual, actual, expected, size)

#define CHECK_STATUS(call, expected) check_status(__FILE__, __LINE__, #call, call, expected)

#define CHECK_OK(call) check_status(__FILE__, __LINE__, #call, call, TG_OK)

// Checks that the call fails with `expected`, and that its message contains each following string.
#define CHECK_ERROR(call, expected, ...)                                                           \
    (check_status(__FILE__, __LINE__, #call, call, expected),                                      \
     check_message(__FILE__, __LINE__, (const char *const[]){__VA_ARGS__, NULL}))

// An optional hook that CHECK_OK calls on an error, before failing. The hook may call `end_case`.
extern void (*on_error)(const char *call, tg_status status);

PRINTF_LIKE(3) _Noreturn void fail_at(const char *file, int line, const char *format, ...);

void check_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected);
void check_text(const char *file, int line, const char *what, const char *actual,
                const char *expected);
void check_contains(const char *file, int line, const char *what, const char *text,
                    const char *part);
void check_bytes(const char *file, int line, const char *what, const void *actual,
                 const void *expected, size_t size);
void check_status(const char *file, int line, const char *what, tg_status actual,
                  tg_status expected);
void check_message(const char *file, int line, const char *const *parts);

#endif
