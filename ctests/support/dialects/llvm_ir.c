// Compiles the C test kernels to LLVM IR with clang, for devices whose language is IR.
//
// CONFORMANCE_CLANG is the command that runs clang. The default is `clang-19`.

#include "llvm_ir.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"
#include "check.h"
#include "embed.h"
#include "sources.h"
#include "system.h"

EMBED_TEXT(broken_ir, "kernels/broken.ll");

// Optimising is left to the device under test.
#define FLAGS "-S -emit-llvm -O2 -Xclang -disable-llvm-passes -fno-discard-value-names"

// Results are cached, because most cases use the same few sources and running clang is slow.
static struct translation {
    char *source, *ir;
    struct translation *next;
} *translations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const char *find_cached(const char *source) {
    pthread_mutex_lock(&lock);
    const struct translation *at = translations;
    while (at && strcmp(at->source, source)) {
        at = at->next;
    }
    pthread_mutex_unlock(&lock);
    return at ? at->ir : NULL;
}

static char *read_to_end(FILE *stream) {
    enum { PIECE = 1 << 16 };
    char *text = NULL;
    size_t length = 0;
    do {
        CHECK(text = realloc(text, length + PIECE + 1));
        length += fread(text + length, 1, PIECE, stream);
    } while (!feof(stream) && !ferror(stream));
    text[length] = 0;
    return text;
}

static const char *translate(const char *source) {
    const char *input = create_temporary_file(), *command = getenv("CONFORMANCE_CLANG");
    write_at(input, 0, source, strlen(source));
    FILE *clang = popen(formatted("%s " FLAGS " -DAS_LLVM_IR -o - -x c - < \"%s\"",
                                  command ? command : "clang-19", input),
                        "r");
    struct translation *translation = calloc(1, sizeof *translation);
    CHECK(clang && translation);
    translation->ir = read_to_end(clang);
    CHECK_EQ(pclose(clang), 0);
    CHECK(delete_file(input));
    translation->source = strdup(source);
    pthread_mutex_lock(&lock);
    translation->next = translations;
    translations = translation;
    pthread_mutex_unlock(&lock);
    return translation->ir;
}

const char *to_llvm_ir(const char *source) {
    // The deliberately broken kernel cannot be translated, so substitute IR that has the same
    // mistake on the same line.
    if (strstr(source, broken_kernel)) {
        return broken_ir;
    }
    const char *ir = find_cached(source);
    return ir ? ir : translate(source);
}
