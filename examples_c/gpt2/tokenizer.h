/* GPT-2's byte-level byte-pair encoding. */
#ifndef GPT2_TOKENIZER_H
#define GPT2_TOKENIZER_H

#include "merges.h"
#include "vocab.h"

typedef struct {
    Vocab vocab;
    Merges merges;
} Tokenizer;

typedef struct {
    int32_t *ids;
    size_t count;
} Tokens;

Tokenizer tokenizer_read(const char *folder);
void tokenizer_free(Tokenizer *tokenizer);

/* Encodes valid UTF-8. The caller frees `ids`. */
Tokens tokenizer_encode(const Tokenizer *tokenizer, const char *text);

/* Returns the prompt. If it is empty, returns the start-of-document token, stored in `*first`. */
Tokens tokens_to_continue(const Vocab *vocab, Tokens prompt, int32_t *first);

#endif
