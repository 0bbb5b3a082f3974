#include "json.h"

#include "fail.h"
#include "utf8.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 64 };

static _Noreturn void expected(const JsonReader *json, const char *what) {
    const char *hint = !*json->at         ? ", but the file ends; download it again"
                       : *json->at == '/' ? "; JSON has no comments"
                                          : "";
    fail("%s:%d: invalid JSON: expected %s%s", json->path, json->line, what, hint);
}

static void skip_space(JsonReader *json) {
    for (; *json->at == ' ' || *json->at == '\t' || *json->at == '\n'; json->at++)
        json->line += *json->at == '\n';
}

static bool accept(JsonReader *json, const char *word) {
    skip_space(json);
    size_t length = strlen(word);
    if (strncmp(json->at, word, length) != 0)
        return false;
    json->at += length;
    return true;
}

static int32_t read_utf16_unit(JsonReader *json) {
    char digits[5] = {0};
    if (strncmp(json->at, "\\u", 2) != 0)
        expected(json, "a valid escape");
    json->at += 2;
    for (int i = 0; i < 4; i++) {
        if (!*json->at || !strchr("0123456789abcdefABCDEF", *json->at))
            expected(json, "four hexadecimal digits after \\u");
        digits[i] = *json->at++;
    }
    return (int32_t)strtol(digits, NULL, 16);
}

static int32_t read_escape(JsonReader *json) {
    static const char names[] = "\"\\/bfnrt", values[] = "\"\\/\b\f\n\r\t";
    const char *name = memchr(names, json->at[1], sizeof names - 1);
    if (name) {
        json->at += 2;
        return values[name - names];
    }
    int32_t high = read_utf16_unit(json);
    if (high == 0)
        expected(json, "a character other than \\u0000");
    if (high < 0xD800 || high > 0xDFFF)
        return high;
    int32_t low = *json->at == '\\' ? read_utf16_unit(json) : 0;
    if (high > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
        expected(json, "a whole surrogate pair");
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

/* Unescapes a string in place, starting after its opening quote. An escape is never shorter than
   the character that it stands for, so writing never overtakes reading. */
static const char *read_string(JsonReader *json) {
    char *start = json->at, *to = start;
    while (*json->at != '"') {
        if ((unsigned char)*json->at < ' ')
            expected(json, "a closing quote");
        if (*json->at == '\\')
            to += utf8_encode(read_escape(json), to);
        else
            *to++ = *json->at++;
    }
    json->at++;
    *to = '\0';
    return start;
}

static const char *read_key(JsonReader *json) {
    if (!accept(json, "\""))
        expected(json, *json->at == '}' ? "a name; remove the trailing comma" : "a quoted name");
    const char *key = read_string(json);
    if (!accept(json, ":"))
        expected(json, "':'");
    return key;
}

static JsonValue read_value(JsonReader *json, int depth);

static JsonValue skip_nested(JsonReader *json, bool is_object, int depth) {
    if (depth == MAX_DEPTH)
        expected(json, "fewer levels of nesting");
    for (bool first = true; !accept(json, is_object ? "}" : "]"); first = false) {
        if (!first && !accept(json, ","))
            expected(json, is_object ? "',' or '}'" : "',' or ']'");
        if (is_object)
            read_key(json);
        read_value(json, depth + 1);
    }
    return (JsonValue){.kind = JSON_NESTED};
}

static JsonValue read_value(JsonReader *json, int depth) {
    if (accept(json, "\""))
        return (JsonValue){.kind = JSON_STRING, .string = read_string(json)};
    if (accept(json, "{"))
        return skip_nested(json, true, depth);
    if (accept(json, "["))
        return skip_nested(json, false, depth);
    if (accept(json, "null"))
        return (JsonValue){.kind = JSON_NULL};
    if (accept(json, "false"))
        return (JsonValue){.kind = JSON_FALSE};
    if (accept(json, "true"))
        return (JsonValue){.kind = JSON_TRUE};
    /* strtod also takes the NaN and Infinity that Python writes. The locale is never set, so the
       decimal point is a dot. */
    char *start = json->at;
    double number = strtod(start, &json->at);
    if (json->at == start)
        expected(json, "a value");
    return (JsonValue){.kind = JSON_NUMBER, .number = number};
}

JsonReader json_open(TextFile *file) {
    JsonReader json = {.path = file->path, .at = file->text, .line = 1};
    if (!accept(&json, "{"))
        expected(&json, "an object, starting with '{'");
    return json;
}

bool json_next(JsonReader *json, const char **key, JsonValue *value) {
    if (accept(json, "}")) {
        skip_space(json);
        if (*json->at)
            expected(json, "nothing after the closing '}'");
        return false;
    }
    if (json->started && !accept(json, ","))
        expected(json, "',' or '}'");
    json->started = true;
    *key = read_key(json);
    *value = read_value(json, 0);
    return true;
}

bool json_is_count(JsonValue value) {
    return value.kind == JSON_NUMBER && value.number >= 0 && value.number <= INT32_MAX &&
           value.number == (int32_t)value.number;
}
