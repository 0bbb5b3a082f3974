// Comparing and searching. clang turns loops, and calls of one of these, into calls of others.

// Compares up to `size` bytes, or if `is_text` up to the first zero.
static int compare(const unsigned char *a, const unsigned char *b, size_t size, int is_text) {
    for (; size--; a++, b++) {
        if (*a != *b || (is_text && !*a)) {
            return *a - *b;
        }
    }
    return 0;
}

static size_t length_of(const char *text, size_t limit) {
    size_t length = 0;
    while (length < limit && text[length]) {
        length++;
    }
    return length;
}

static void *find_byte(const unsigned char *start, unsigned char byte, size_t size) {
    for (; size--; start++) {
        if (*start == byte) {
            return (void *)start;
        }
    }
    return NULL;
}

static char *copy_text(char *to, const char *from) {
    size_t length = length_of(from, SIZE_MAX);
    return (char *)copy_upwards(to, from, length + 1) + length;
}

ROUTINE int memcmp(const void *a, const void *b, size_t size) { return compare(a, b, size, 0); }
ROUTINE int bcmp(const void *a, const void *b, size_t size) { return compare(a, b, size, 0); }
ROUTINE int strcmp(const void *a, const void *b) { return compare(a, b, SIZE_MAX, 1); }
ROUTINE int strncmp(const void *a, const void *b, size_t size) { return compare(a, b, size, 1); }
ROUTINE size_t strlen(const char *text) { return length_of(text, SIZE_MAX); }
ROUTINE size_t strnlen(const char *text, size_t limit) { return length_of(text, limit); }
ROUTINE void *memchr(const void *at, int byte, size_t size) { return find_byte(at, byte, size); }
ROUTINE char *stpcpy(char *to, const char *from) { return copy_text(to, from); }

ROUTINE char *strcpy(char *to, const char *from) {
    copy_text(to, from);
    return to;
}

ROUTINE char *strchr(const void *text, int byte) {
    return find_byte(text, byte, length_of(text, SIZE_MAX) + 1);
}

ROUTINE size_t wcslen(const wchar_t *text) {
    size_t length = 0;
    while (text[length]) {
        length++;
    }
    return length;
}
