// Test cases that each run in a process of their own, and can see what the driver reports. Queued
// work is delayed by a minute or more unless something waits for it, so that tests of ordering are
// deterministic.

#ifndef CASES_H
#define CASES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CASE(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void) { add_case(#name, name); }           \
    static void name(void)

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

// The call returns `status`, and reports a line of `kind` that contains `text`.
#define REPORTS(call, status, kind, text)                                                          \
    expect(call, status, "stand-in: " kind ":", text, #call, __FILE__, __LINE__)
#define REFUSED(call, status, text) REPORTS(call, status, "violation", text)
// The call returns `status`, and reports nothing.
#define RETURNS(call, status) expect(call, status, NULL, NULL, #call, __FILE__, __LINE__)
#define OK(call) RETURNS(call, 0)

void add_case(const char *name, void (*body)(void));
void check(bool holds, const char *what, const char *file, int line);
void expect(unsigned status, unsigned expected_status, const char *start, const char *text,
            const char *what, const char *file, int line);

// Runs `body` in a child that then exits normally, and returns its wait status.
int in_child(void (*body)(void));
// The contents of a file, followed by a NUL.
char *read_file(const char *path);

uint64_t tgrt_sim_calls(const char *function);

#endif
