/* UTF-8, without the C library's dependence on the locale. */
#ifndef GPT2_UTF8_H
#define GPT2_UTF8_H

#include <stddef.h>
#include <stdint.h>

enum { UTF8_MAX_BYTES = 4, UTF8_INVALID = -1, UTF8_INCOMPLETE = -2 };

typedef struct {
    int32_t code; /* a code point, UTF8_INVALID or UTF8_INCOMPLETE */
    size_t size;  /* at least 1; for an error, the bytes that one U+FFFD should replace */
} Utf8Char;

/* Decodes the first character of `text`, which is not empty. */
Utf8Char utf8_decode(const char *text, size_t size);

/* Writes up to UTF8_MAX_BYTES bytes and returns their count. */
size_t utf8_encode(int32_t code, char *out);

/* The length of the longest prefix of `text` that is valid UTF-8. */
size_t utf8_valid_prefix(const char *text, size_t size);

#endif
