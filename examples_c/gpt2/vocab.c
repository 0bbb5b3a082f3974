#include "vocab.h"

#include "fail.h"
#include "json.h"
#include "utf8.h"

#include <stdlib.h>
#include <string.h>

/* Printable Latin-1 bytes spell themselves. The rest take the codes from 256 up, in order. */
static int32_t byte_to_code(int byte) {
    if (byte <= 0x20)
        return 256 + byte;
    if (byte >= 0x7F && byte <= 0xA0)
        return 256 + 0x21 + (byte - 0x7F);
    return byte == 0xAD ? 256 + 0x21 + 0x22 : byte;
}

static int code_to_byte(int32_t code) {
    for (int byte = 0; byte < 256; byte++)
        if (byte_to_code(byte) == code)
            return byte;
    return -1;
}

/* Every JSON member has a colon, so this bounds the token count before parsing. */
static size_t count_colons(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == ':';
    return count;
}

static void read_tokens(Vocab *vocab) {
    const char *path = vocab->file.path;
    size_t capacity = count_colons(vocab->file.text);
    vocab->spellings = allocate(capacity, sizeof *vocab->spellings);
    vocab->ids = table_create(capacity);

    JsonReader json = json_open(&vocab->file);
    const char *token;
    JsonValue value;
    while (json_next(&json, &token, &value)) {
        if (!json_is_count(value))
            fail("%s:%d: the id of \"%s\" is not a whole number", path, json.line, token);
        if (vocab_find(vocab, token, strlen(token)) != TABLE_ABSENT)
            fail("%s:%d: the token \"%s\" appears twice", path, json.line, token);
        int32_t id = (int32_t)value.number;
        /* An id past the capacity leaves a gap, which is reported once the count is known. */
        if ((size_t)id < capacity)
            vocab->spellings[id] = token;
        table_put(&vocab->ids, token, strlen(token), id);
        vocab->count++;
    }
    for (int32_t id = 0; id < vocab->count; id++)
        if (!vocab->spellings[id])
            fail("%s has %d tokens, but none with id %d", path, vocab->count, id);
}

Vocab vocab_read(const char *folder) {
    Vocab vocab = {.file = text_file_read(folder, "vocab.json")};
    read_tokens(&vocab);
    for (int byte = 0; byte < 256; byte++) {
        char spelling[UTF8_MAX_BYTES];
        size_t size = utf8_encode(byte_to_code(byte), spelling);
        vocab.byte_ids[byte] = vocab_find(&vocab, spelling, size);
        if (vocab.byte_ids[byte] == TABLE_ABSENT)
            fail("%s has no token for byte 0x%02X (\"%.*s\"): it is not a byte-level vocabulary, "
                 "or an editor changed its characters",
                 vocab.file.path, (unsigned)byte, (int)size, spelling);
    }
    vocab.end_of_text = vocab_find(&vocab, END_OF_TEXT, strlen(END_OF_TEXT));
    return vocab;
}

void vocab_free(Vocab *vocab) {
    table_free(&vocab->ids);
    free(vocab->spellings);
    text_file_free(&vocab->file);
}

int32_t vocab_find(const Vocab *vocab, const char *spelling, size_t size) {
    return table_get(&vocab->ids, spelling, size);
}

char *vocab_bytes(const Vocab *vocab, int32_t id, size_t *size) {
    const char *spelling = vocab->spellings[id];
    size_t length = strlen(spelling);
    char *bytes = allocate(length, 1);
    *size = 0;
    for (size_t at = 0; at < length;) {
        Utf8Char next = utf8_decode(spelling + at, length - at);
        int byte = code_to_byte(next.code);
        if (byte < 0) {
            /* Tokens added after training are stored as plain text. */
            *size = length;
            return memcpy(bytes, spelling, length);
        }
        bytes[(*size)++] = (char)byte;
        at += next.size;
    }
    return bytes;
}
