/* The command line. */
#ifndef GPT2_OPTIONS_H
#define GPT2_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *folder;
    const char *prompt; /* valid UTF-8 */
    const char *device; /* NULL for the library's default */
    int32_t tokens;
    bool ids;
    bool tokenize;
} Options;

/* Exits with status 0 after --help, which lists the folder's `files`, and 2 on a usage error. */
Options options_parse(int argc, char **argv, const char *files);

/* Fails unless a prompt of `count` tokens and the new ones fit in `context`. */
void options_check_length(const Options *options, size_t count, size_t context);

#endif
