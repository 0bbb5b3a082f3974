/* Walks the members of a file's top-level JSON object, which is all that the model's files need. */
#ifndef GPT2_JSON_H
#define GPT2_JSON_H

#include "text_file.h"

#include <stdbool.h>

typedef enum { JSON_NULL, JSON_FALSE, JSON_TRUE, JSON_NUMBER, JSON_STRING, JSON_NESTED } JsonKind;

typedef struct {
    JsonKind kind;
    double number;
    const char *string;
} JsonValue;

typedef struct {
    const char *path;
    char *at;
    int line;
    bool started;
} JsonReader;

/* Strings are unescaped in place: the file's text is overwritten, and owns them. */
JsonReader json_open(TextFile *file);

/* Reads one member, or returns false after the last. Fails on bad syntax, naming the line. */
bool json_next(JsonReader *json, const char **key, JsonValue *value);

/* True for a whole number from 0 to INT32_MAX. */
bool json_is_count(JsonValue value);

#endif
