// Converts between libtgrt's UTF-8 and the UTF-16 of Windows. Results live until the case ends.

#ifndef WIDE_H
#define WIDE_H

#include <windows.h>

wchar_t *to_wide(const char *text);
char *to_utf8(const wchar_t *text);

#endif
