// A compiled stand-in for clang. It runs REAL, with MARK and the length of LD_PRELOAD as macros.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *preloaded = getenv("LD_PRELOAD");
    char **words = calloc((size_t)argc + 3, sizeof *words), mark[32], preload[32];
    snprintf(mark, sizeof mark, "-DMARK=%d", MARK);
    snprintf(preload, sizeof preload, "-DPRELOAD=%d", preloaded ? (int)strlen(preloaded) : -1);
    memcpy(words + 2, argv, (size_t)argc * sizeof *words);
    words[0] = REAL, words[1] = mark, words[2] = preload;
    return execv(REAL, words);
}
