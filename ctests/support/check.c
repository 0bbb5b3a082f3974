#include "check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cases.h"

#ifdef _WIN32
#define flockfile _lock_file
#define funlockfile _unlock_file
#endif

void fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    flockfile(stdout);
    printf("\n    %s:%d: ", file, line);
    vprintf(format, arguments);
    printf("\n");
    fflush(stdout);
    funlockfile(stdout);
    va_end(arguments);
    fail_case();
}

void check_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected) {
    if (actual != expected) {
        fail_at(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
    }
}

void check_text(const char *file, int line, const char *what, const char *actual,
                const char *expected) {
    if (!actual || strcmp(actual, expected) != 0) {
        fail_at(file, line, "%s is \"%s\", not \"%s\"", what, actual ? actual : "(NULL)", expected);
    }
}

void check_contains(const char *file, int line, const char *what, const char *text,
                    const char *part) {
    if (!text || !strstr(text, part)) {
        fail_at(file, line, "%s lacks \"%s\": %s", what, part, text ? text : "(NULL)");
    }
}

void check_bytes(const char *file, int line, const char *what, const void *actual,
                 const void *expected, size_t size) {
    if (memcmp(actual, expected, size) == 0) {
        return;
    }
    const unsigned char *actual_bytes = actual, *expected_bytes = expected;
    size_t at = 0;
    while (actual_bytes[at] == expected_bytes[at]) {
        at++;
    }
    fail_at(file, line, "byte %zu of %s is %#x, not %#x", at, what, actual_bytes[at],
            expected_bytes[at]);
}

void (*on_error)(const char *call, tg_status status);

void check_status(const char *file, int line, const char *what, tg_status actual,
                  tg_status expected) {
    if (on_error && actual != TG_OK && expected == TG_OK) {
        on_error(what, actual);
    }
    if (actual != expected) {
        fail_at(file, line, "%s gave %s, not %s%s%s", what, tg_status_name(actual),
                tg_status_name(expected), actual == TG_OK ? "" : ": ",
                actual == TG_OK ? "" : tg_last_error());
    }
}

void check_message(const char *file, int line, const char *const *parts) {
    for (; *parts; parts++) {
        check_contains(file, line, "the message", tg_last_error(), *parts);
    }
}
