#include "merges.h"

#include "fail.h"

#include <stdlib.h>
#include <string.h>

struct Merge {
    int32_t pair[2];
    int32_t result;
};

static const char blanks[] = " \t";

static int32_t find_token(const Vocab *vocab, const char *spelling, size_t size, const char *path,
                          int line) {
    int32_t id = vocab_find(vocab, spelling, size);
    if (id == TABLE_ABSENT)
        fail("%s:%d: \"%.*s\" is not in %s; both files must come from the same model", path, line,
             (int)size, spelling, vocab->file.path);
    return id;
}

/* `left` is a line without its leading blanks. It is overwritten with the joined spelling. */
static struct Merge parse_merge(const Vocab *vocab, char *left, const char *path, int line) {
    size_t left_size = strcspn(left, blanks);
    const char *right = left + left_size + strspn(left + left_size, blanks);
    size_t right_size = strcspn(right, blanks);
    if (right_size == 0 || right[right_size + strspn(right + right_size, blanks)])
        fail("%s:%d: expected two tokens with a space between, not \"%.60s\"", path, line, left);

    struct Merge merge;
    merge.pair[0] = find_token(vocab, left, left_size, path, line);
    merge.pair[1] = find_token(vocab, right, right_size, path, line);
    memmove(left + left_size, right, right_size);
    merge.result = find_token(vocab, left, left_size + right_size, path, line);
    return merge;
}

static bool is_two_tokens(const Vocab *vocab, const char *spelling) {
    size_t size = strlen(spelling);
    for (size_t cut = 1; cut < size; cut++)
        if (vocab_find(vocab, spelling, cut) != TABLE_ABSENT &&
            vocab_find(vocab, spelling + cut, size - cut) != TABLE_ABSENT)
            return true;
    return false;
}

/* A file cut at the end of a line still parses, and would silently give the wrong tokens. */
static void check_complete(const Merges *merges, const Vocab *vocab, const char *path) {
    bool *made = allocate((size_t)vocab->count, sizeof *made);
    for (int32_t rank = 0; rank < merges->count; rank++)
        made[merges->by_rank[rank].result] = true;
    for (int32_t id = 0; id < vocab->count; id++) {
        const char *spelling = vocab->spellings[id];
        bool special = spelling[0] == '<' && spelling[strlen(spelling) - 1] == '>';
        if (!made[id] && !special && is_two_tokens(vocab, spelling))
            fail("%s has no merge that makes the token \"%s\": it is cut short, or from another "
                 "model than %s",
                 path, spelling, vocab->file.path);
    }
    free(made);
}

Merges merges_read(const char *folder, const Vocab *vocab) {
    TextFile file = text_file_read(folder, "merges.txt");
    size_t capacity = 1;
    for (size_t i = 0; i < file.size; i++)
        capacity += file.text[i] == '\n';
    Merges merges = {.by_rank = allocate(capacity, sizeof(struct Merge)),
                     .ranks = table_create(capacity)};

    char *next = file.text;
    for (int line = 1; next; line++) {
        char *text = next + strspn(next, blanks);
        next = strchr(text, '\n');
        if (next)
            *next++ = '\0';
        /* Only this header is a comment: "# #" is a merge. */
        if (!*text || strncmp(text, "#version", strlen("#version")) == 0)
            continue;
        struct Merge *merge = &merges.by_rank[merges.count];
        *merge = parse_merge(vocab, text, file.path, line);
        table_put(&merges.ranks, merge->pair, sizeof merge->pair, merges.count++);
    }
    check_complete(&merges, vocab, file.path);
    text_file_free(&file);
    return merges;
}

void merges_free(Merges *merges) {
    table_free(&merges->ranks);
    free(merges->by_rank);
}

static const struct Merge *first_merge(const Merges *merges, const int32_t *ids, size_t count) {
    int32_t best = merges->count;
    for (size_t i = 0; i + 1 < count; i++) {
        int32_t rank = table_get(&merges->ranks, &ids[i], 2 * sizeof *ids);
        if (rank != TABLE_ABSENT && rank < best)
            best = rank;
    }
    return best < merges->count ? &merges->by_rank[best] : NULL;
}

size_t merges_apply(const Merges *merges, int32_t *ids, size_t count) {
    const struct Merge *merge;
    while ((merge = first_merge(merges, ids, count))) {
        size_t kept = 0;
        for (size_t i = 0; i < count;) {
            bool match = i + 1 < count && ids[i] == merge->pair[0] && ids[i + 1] == merge->pair[1];
            ids[kept++] = match ? merge->result : ids[i];
            i += match ? 2 : 1;
        }
        count = kept;
    }
    return count;
}
