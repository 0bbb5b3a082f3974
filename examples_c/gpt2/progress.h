/* Shows how much of the weights has been loaded, if standard error is a terminal. */
#ifndef GPT2_PROGRESS_H
#define GPT2_PROGRESS_H

#include <stdbool.h>
#include <tgrt.h>

typedef struct {
    bool on_terminal;
    uint64_t loaded, total; /* bytes: of the finished loads, and of all of them */
    int percent, width;     /* of the line on the screen */
} Progress;

Progress progress_start(uint64_t total);

/* Runs `tg_load` on items that are a part of the total. */
void progress_load(Progress *progress, const tg_load_item *items, size_t count);

void progress_erase(Progress *progress);

#endif
