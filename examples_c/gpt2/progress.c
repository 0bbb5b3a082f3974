#define _POSIX_C_SOURCE 200112L /* isatty */

#include "progress.h"

#include "device.h"

#include <stdio.h>
#include <unistd.h>

Progress progress_start(uint64_t total) {
    return (Progress){.on_terminal = isatty(STDERR_FILENO), .total = total, .percent = -1};
}

static tg_status show(void *user, uint64_t done, uint64_t batch_size) {
    (void)batch_size;
    Progress *progress = user;
    int percent = (int)(100 * (progress->loaded + done) / progress->total);
    if (percent != progress->percent) {
        char line[80];
        progress->width = snprintf(line, sizeof line, "loading %.1f MB of weights: %3d%%",
                                   (double)progress->total / 1e6, percent);
        fprintf(stderr, "\r%s", line);
    }
    progress->percent = percent;
    return TG_OK;
}

void progress_load(Progress *progress, const tg_load_item *items, size_t count) {
    tg_load_options options = {.struct_size = sizeof options,
                               .progress = progress->on_terminal ? show : NULL,
                               .user = progress};
    tg_status status = tg_load(items, count, &options);
    if (status != TG_OK)
        progress_erase(progress);
    check(status);
    for (size_t i = 0; i < count; i++)
        progress->loaded += items[i].size;
}

/* Overwrites the line with spaces, because not every terminal supports escape sequences. */
void progress_erase(Progress *progress) {
    if (progress->width > 0)
        fprintf(stderr, "\r%*s\r", progress->width, "");
    progress->width = 0;
}
