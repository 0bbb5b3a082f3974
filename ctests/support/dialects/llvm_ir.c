// Compiles the C test kernels to LLVM IR with clang, for devices whose language is IR.

#include "llvm_ir.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cases.h"
#include "check.h"
#include "embed.h"
#include "sources.h"

EMBED_TEXT(broken_ir, "kernels/broken.ll");

// Optimising is left to the device under test.
#define CLANG "clang-19 -S -emit-llvm -O2 -Xclang -disable-llvm-passes -fno-discard-value-names"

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

static const char *translate(const char *source) {
    const int input = memfd_create("source", 0);
    CHECK_EQ(write(input, source, strlen(source)), strlen(source));
    FILE *clang = popen(formatted(CLANG " -DAS_LLVM_IR -o - -x c /proc/self/fd/%d", input), "r");
    struct translation *translation = calloc(1, sizeof *translation);
    CHECK(clang && translation && getdelim(&translation->ir, &(size_t){0}, 0, clang) > 0);
    CHECK_EQ(pclose(clang), 0);
    close(input);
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
