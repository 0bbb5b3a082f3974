/* merges.txt: which pairs of tokens join into one, in order of priority. */
#ifndef GPT2_MERGES_H
#define GPT2_MERGES_H

#include "vocab.h"

typedef struct {
    struct Merge *by_rank;
    int32_t count;
    Table ranks; /* by pair of ids */
} Merges;

Merges merges_read(const char *folder, const Vocab *vocab);
void merges_free(Merges *merges);

/* Merges the ids of one word in place, and returns how many remain. */
size_t merges_apply(const Merges *merges, int32_t *ids, size_t count);

#endif
