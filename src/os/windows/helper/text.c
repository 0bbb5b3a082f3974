#include "text.h"

#include <windows.h>

#include "protocol.h"

char *to_utf8(const wchar_t *text) {
    const int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *converted = allocate((size_t)size);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, converted, size, NULL, NULL);
    return converted;
}

wchar_t *to_utf16(const char *text) {
    const int length = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *converted = allocate((size_t)length * sizeof *converted);
    MultiByteToWideChar(CP_UTF8, 0, text, -1, converted, length);
    return converted;
}
