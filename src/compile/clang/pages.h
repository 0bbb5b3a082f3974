// Page faults are a third of what a forked clang does. One compile touches much the same pages as
// the last, so a fork that is waiting for work takes those faults beforehand.

#ifndef PAGES_H
#define PAGES_H

#include <stddef.h>

enum { MOST_RANGES = 4096 };

struct pages {
    size_t count;
    struct range {
        char *start, *end;
        int advice;
    } ranges[MOST_RANGES];
};

// Notes which pages this process has read or written since it was forked.
void note_pages(struct pages *used);

// Maps the pages that another fork of the same parent has noted. Their contents do not change.
void map_pages(const struct pages *used);

#endif
