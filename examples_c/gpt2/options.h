/* The command line. */
#ifndef GPT2_OPTIONS_H
#define GPT2_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *folder;
    const char *prompt; /* valid UTF-8 */
    const char *device; /* NULL for the library's default */
    int32_t tokens;
    bool ids;
    bool tokenize;
} Options;

/* Exits with status 0 after --help, and 2 after a mistake. */
Options options_parse(int argc, char **argv);

#endif
