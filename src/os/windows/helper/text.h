// Converts between UTF-8 and the system's UTF-16. The caller frees each result.

#ifndef TEXT_H
#define TEXT_H

#include <stddef.h>

char *to_utf8(const wchar_t *text);
wchar_t *to_utf16(const char *text);

#endif
