/* vocab.json: the tokens and their ids.

   The tokenizer's files spell each byte as one printable character, a blank as U+0120 for instance.
   Tokens are kept in that spelling and turned into bytes only for output. */
#ifndef GPT2_VOCAB_H
#define GPT2_VOCAB_H

#include "table.h"
#include "text_file.h"

#define END_OF_TEXT "<|endoftext|>"

typedef struct {
    TextFile file;
    int32_t count;
    const char **spellings; /* by id */
    Table ids;              /* by spelling */
    int32_t byte_ids[256];
    int32_t end_of_text; /* an id, or TABLE_ABSENT */
} Vocab;

Vocab vocab_read(const char *folder);
void vocab_free(Vocab *vocab);

/* Returns the id of the token with this spelling, or TABLE_ABSENT. */
int32_t vocab_find(const Vocab *vocab, const char *spelling, size_t size);

/* Returns the bytes that a token stands for, which the caller frees. They may hold part of a
   character. */
char *vocab_bytes(const Vocab *vocab, int32_t id, size_t *size);

#endif
