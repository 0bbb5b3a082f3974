#include "tokenizer.h"

#include "fail.h"
#include "words.h"

#include <string.h>

Tokenizer tokenizer_read(const char *folder) {
    Vocab vocab = vocab_read(folder);
    return (Tokenizer){vocab, merges_read(folder, &vocab)};
}

void tokenizer_free(Tokenizer *tokenizer) {
    merges_free(&tokenizer->merges);
    vocab_free(&tokenizer->vocab);
}

static void encode_words(const Tokenizer *tokenizer, const char *text, const char *end,
                         Tokens *tokens) {
    while (text < end) {
        size_t size = word_size(text, (size_t)(end - text));
        int32_t *word = tokens->ids + tokens->count;
        for (size_t i = 0; i < size; i++)
            word[i] = tokenizer->vocab.byte_ids[(unsigned char)text[i]];
        tokens->count += merges_apply(&tokenizer->merges, word, size);
        text += size;
    }
}

Tokens tokenizer_encode(const Tokenizer *tokenizer, const char *text) {
    Tokens tokens = {.ids = allocate(strlen(text), sizeof *tokens.ids)};
    int32_t end_of_text = tokenizer->vocab.end_of_text;
    const char *marker;
    while (end_of_text != TABLE_ABSENT && (marker = strstr(text, END_OF_TEXT))) {
        encode_words(tokenizer, text, marker, &tokens);
        tokens.ids[tokens.count++] = end_of_text;
        text = marker + strlen(END_OF_TEXT);
    }
    encode_words(tokenizer, text, text + strlen(text), &tokens);
    return tokens;
}

Tokens tokens_to_continue(const Vocab *vocab, Tokens prompt, int32_t *first) {
    if (prompt.count > 0)
        return prompt;
    /* In training, this token came before each document. */
    *first = vocab->end_of_text;
    if (*first == TABLE_ABSENT)
        fail("the prompt is empty, and %s has no " END_OF_TEXT " to start from", vocab->file.path);
    return (Tokens){first, 1};
}
