#include "words.h"

#include "utf8.h"

#include <stdlib.h>
#include <string.h>

typedef enum { OTHER, LETTER, NUMBER, SPACE } Class;

typedef struct {
    int32_t first, last;
    Class class;
} Range;

static const Range ranges[] = {
#include "unicode_ranges.inc"
};

static int compare_to_range(const void *key, const void *element) {
    int32_t code = *(const int32_t *)key;
    const Range *range = element;
    return code < range->first ? -1 : code > range->last;
}

static Class classify(Utf8Char character) {
    const Range *range = bsearch(&character.code, ranges, sizeof ranges / sizeof *ranges,
                                 sizeof *ranges, compare_to_range);
    return range ? range->class : OTHER;
}

static size_t contraction_size(const char *text, size_t size) {
    static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; i < sizeof contractions / sizeof *contractions; i++) {
        size_t length = strlen(contractions[i]);
        if (length <= size && memcmp(text, contractions[i], length) == 0)
            return length;
    }
    return 0;
}

size_t word_size(const char *text, size_t size) {
    size_t contraction = contraction_size(text, size);
    if (contraction)
        return contraction;

    /* A leading blank joins whatever follows it. */
    size_t end = text[0] == ' ' && size > 1;
    size_t last = 0;
    Class class = classify(utf8_decode(text + end, size - end));
    while (end < size) {
        Utf8Char next = utf8_decode(text + end, size - end);
        if (classify(next) != class)
            break;
        last = end;
        end += next.size;
    }
    /* A run of spaces leaves its last one to start the next word. */
    return class == SPACE && end < size && last > 0 ? last : end;
}
