#include "utf8.h"

Utf8Char utf8_decode(const char *text, size_t size) {
    const unsigned char *bytes = (const unsigned char *)text;
    int lead = bytes[0];
    if (lead < 0x80)
        return (Utf8Char){lead, 1};
    if (lead < 0xC2 || lead > 0xF4)
        return (Utf8Char){UTF8_INVALID, 1};

    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    /* The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF. */
    int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    int32_t code = lead & (0x7F >> length);
    for (size_t i = 1; i < length; i++) {
        if (i == size)
            return (Utf8Char){UTF8_INCOMPLETE, i};
        if (bytes[i] < low || bytes[i] > high)
            return (Utf8Char){UTF8_INVALID, i};
        code = code << 6 | (bytes[i] & 0x3F);
        low = 0x80;
        high = 0xBF;
    }
    return (Utf8Char){code, length};
}

size_t utf8_encode(int32_t code, char *out) {
    static const unsigned char lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(lead[length] | code);
    return length;
}

size_t utf8_valid_prefix(const char *text, size_t size) {
    size_t at = 0;
    while (at < size) {
        Utf8Char next = utf8_decode(text + at, size - at);
        if (next.code < 0)
            break;
        at += next.size;
    }
    return at;
}
