#include "options.h"

#include "fail.h"
#include "utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: gpt2 MODEL_DIR --prompt TEXT --tokens N [--device NAME] [--ids]\n"
    "       gpt2 MODEL_DIR --prompt TEXT --tokenize\n";

static const char help[] =
    "\nContinues TEXT with GPT-2, always taking the most likely token.\n\n"
    "  MODEL_DIR      holds %s\n"
    "  --prompt TEXT  UTF-8 text; if it is empty, the model starts a new document\n"
    "  --tokens N     how many tokens to generate\n"
    "  --device NAME  a device that runs the kernels (default: $TGRT_DEVICE, else CPU)\n"
    "  --ids          print only the ids of the new tokens\n"
    "  --tokenize     print the ids of the prompt, without loading the weights\n";

__attribute__((format(printf, 1, 2))) static _Noreturn void refuse(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("gpt2: ", stderr);
    vfprintf(stderr, format, args);
    fprintf(stderr, "\n%s", usage);
    va_end(args);
    exit(2);
}

/* Takes "NAME VALUE" or "NAME=VALUE" at `*arg`, and leaves `*arg` on the last word it used. */
static bool take_value(char ***arg, const char *name, const char **value) {
    size_t length = strlen(name);
    const char *word = **arg;
    if (strncmp(word, name, length) != 0 || (word[length] && word[length] != '='))
        return false;
    *value = word[length] ? word + length + 1 : *++*arg;
    if (!*value)
        refuse("%s needs a value", name);
    return true;
}

static int32_t parse_count(const char *text) {
    if (!*text || text[strspn(text, "0123456789")])
        refuse("--tokens takes a whole number, 0 or more, not \"%s\"", text);
    long long count = strtoll(text, NULL, 10);
    if (count > INT32_MAX)
        refuse("--tokens %s is too large", text);
    return (int32_t)count;
}

static void check_prompt(const char *prompt) {
    if (!prompt)
        refuse("--prompt is missing");
    size_t valid = utf8_valid_prefix(prompt, strlen(prompt));
    if (prompt[valid])
        refuse("the prompt is not UTF-8 at byte %zu", valid);
}

Options options_parse(int argc, char **argv, const char *files) {
    Options options = {0};
    const char *tokens = NULL;
    for (char **arg = argv + 1; arg < argv + argc; arg++) {
        if (take_value(&arg, "--prompt", &options.prompt) ||
            take_value(&arg, "--tokens", &tokens) || take_value(&arg, "--device", &options.device))
            continue;
        if (strcmp(*arg, "--ids") == 0) {
            options.ids = true;
        } else if (strcmp(*arg, "--tokenize") == 0) {
            options.tokenize = true;
        } else if (strcmp(*arg, "--help") == 0 || strcmp(*arg, "-h") == 0) {
            fputs(usage, stdout);
            printf(help, files);
            exit(EXIT_SUCCESS);
        } else if (**arg == '-') {
            refuse("unknown option \"%s\"", *arg);
        } else if (options.folder) {
            refuse("unexpected argument \"%s\"; put a prompt of several words in quotes", *arg);
        } else {
            options.folder = *arg;
        }
    }
    if (!options.folder || !*options.folder)
        refuse("MODEL_DIR is missing");
    check_prompt(options.prompt);
    if (tokens)
        options.tokens = parse_count(tokens);
    else if (!options.tokenize)
        refuse("--tokens is missing");
    return options;
}

void options_check_length(const Options *options, size_t count, size_t context) {
    if (count + (size_t)options->tokens > context)
        fail("%zu prompt tokens and %d new ones exceed the model's context of %zu; shorten the "
             "prompt or lower --tokens",
             count, options->tokens, context);
}
