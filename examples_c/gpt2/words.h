/* Splits text into the words within which byte pairs merge, as GPT-2's pattern does:
     's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
#ifndef GPT2_WORDS_H
#define GPT2_WORDS_H

#include <stddef.h>

/* The size in bytes of the first word of `text`, which is valid UTF-8 and not empty. */
size_t word_size(const char *text, size_t size);

#endif
