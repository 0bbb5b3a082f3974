#include "output.h"

#include "fail.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char replacement[] = "\xEF\xBF\xBD";

static void flush(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output: %s", strerror(errno));
}

static void put_byte(Output *output, char byte) {
    output->pending[output->pending_size++] = byte;
    while (output->pending_size > 0) {
        Utf8Char next = utf8_decode(output->pending, output->pending_size);
        if (next.code == UTF8_INCOMPLETE)
            return;
        if (next.code == UTF8_INVALID)
            fputs(replacement, stdout);
        else
            fwrite(output->pending, 1, next.size, stdout);
        output->pending_size -= next.size;
        memmove(output->pending, output->pending + next.size, output->pending_size);
    }
}

static void put_text(Output *output, int32_t id) {
    size_t size;
    char *bytes = vocab_bytes(output->vocab, id, &size);
    for (size_t i = 0; i < size; i++)
        put_byte(output, bytes[i]);
    free(bytes);
}

void output_tokens(Output *output, const int32_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (output->as_ids)
            printf("%s%d", output->started ? " " : "", ids[i]);
        else
            put_text(output, ids[i]);
        output->started = true;
    }
    flush();
}

void output_finish(Output *output) {
    if (output->pending_size > 0)
        fputs(replacement, stdout);
    putchar('\n');
    flush();
}
