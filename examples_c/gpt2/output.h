/* Streams tokens to standard output, as text or as ids. */
#ifndef GPT2_OUTPUT_H
#define GPT2_OUTPUT_H

#include "utf8.h"
#include "vocab.h"

typedef struct {
    const Vocab *vocab;
    bool as_ids;
    bool started;
    /* A token may end inside a character. Those bytes wait here for the next token. */
    char pending[UTF8_MAX_BYTES];
    size_t pending_size;
} Output;

/* Writes and flushes. Text is always valid UTF-8: bytes that make no character become U+FFFD. */
void output_tokens(Output *output, const int32_t *ids, size_t count);

/* Ends the line. */
void output_finish(Output *output);

#endif
