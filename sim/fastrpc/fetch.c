// The requests that the DSP sends to the listener to load a library: a heap, and then the file.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

// Not a round number, so that a file ends in the middle of a read.
enum { CHUNK = 12345, MAX_FILE_SIZE = 1 << 28 };

static bool is_granted(const struct session *session, uint64_t address, uint64_t size) {
    for (unsigned i = 0; i < MAX_GRANTS; i++) {
        if (session->grants[i].dsp_address == address && session->grants[i].size == size) {
            return true;
        }
    }
    return false;
}

static int grow_heap(struct session *session, uint32_t memory, uint64_t size, uint64_t *address) {
    struct {
        uint32_t heap, host_flags, dsp_flags, padding;
        uint64_t host_address, size;
    } in = {.dsp_flags = ADD_PAGES, .size = size};
    uint64_t out[2] = {0};
    const struct remote_arg args[] = {{&in, sizeof in}, {out, sizeof out}};
    const int result = ask(session, memory, REQUEST_MAP, args);
    *address = out[1];
    if (!result && !is_granted(session, *address, size)) {
        return violation("the listener gave the DSP memory that did not come from MMAP");
    }
    return result;
}

// One piece of the heap stays until the process ends, and one is given back.
static bool greet(struct session *session) {
    uint32_t memory;
    uint64_t kept, spare[] = {0, 64 << 10};
    if (ask_to_open(session, "apps_std", &session->files) ||
        ask_to_open(session, "apps_mem", &memory) || grow_heap(session, memory, 1 << 20, &kept) ||
        grow_heap(session, memory, spare[1], &spare[0])) {
        return false;
    }
    if (!ask(session, memory, REQUEST_UNMAP, &(struct remote_arg){spare, sizeof spare}) &&
        is_granted(session, spare[0], spare[1])) {
        violation("the listener kept memory that it said it had unmapped");
    }
    return true;
}

static struct remote_arg text(const char *text) {
    return (struct remote_arg){(void *)text, strlen(text) + 1};
}

static int open_file(struct session *session, const char *name, uint32_t *file) {
    uint32_t sizes[4];
    const struct remote_arg args[] = {
        {sizes, sizeof sizes}, text("ADSP_LIBRARY_PATH"), text(";"), text(name), text("rb"),
        {file, sizeof *file}};
    for (unsigned i = 0; i < 4; i++) {
        sizes[i] = args[1 + i].size;
    }
    return ask(session, session->files, FOPEN, args);
}

// Reads to the end of the file from `start`, and returns how far it got, or -1.
static long read_from(struct session *session, uint32_t file, uint32_t start, uint8_t **bytes) {
    uint32_t seek[] = {file, start, SEEK_SET}, in[] = {file, CHUNK}, out[2] = {0};
    if (ask(session, session->files, FSEEK, &(struct remote_arg){seek, sizeof seek})) {
        return -1;
    }
    long end = start;
    for (; !out[1]; end += out[0]) {
        if (!(*bytes = realloc(*bytes, end + CHUNK))) {
            abort();
        }
        const struct remote_arg args[] = {
            {in, sizeof in}, {out, sizeof out}, {*bytes + end, CHUNK}};
        if (ask(session, session->files, FREAD, args)) {
            return -1;
        }
        if (out[0] > CHUNK || (!out[0] && !out[1]) || end > MAX_FILE_SIZE) {
            violation("a read gave %u of %d bytes, and the file does not end", out[0], CHUNK);
            return -1;
        }
        if (planned_reset == DSP_IN_NEXT_LOAD) {
            planned_reset = DSP_NEVER;
            session_reset(session);
        }
    }
    return end;
}

// Hardware still loads a library if stat fails, so only a wrong size is a violation.
static void check_size(struct session *session, const char *name, uint64_t size) {
    uint32_t in[] = {METHOD(STAT), strlen(name) + 1};
    uint64_t out[STAT_WORDS];
    const struct remote_arg args[] = {{in, sizeof in}, text(name), {out, sizeof out}};
    if (!ask(session, session->files, STAT, args) && out[STAT_SIZE] != size) {
        violation("stat disagrees with fread about the size of %s", name);
    }
}

uint8_t *fetch(struct session *session, const char *name, size_t *size) {
    uint32_t file;
    session->is_greeted = session->is_greeted || greet(session);
    if (!session->is_greeted || open_file(session, name, &file)) {
        return NULL;
    }
    // The second pass shows that seeking works.
    uint8_t *bytes = NULL;
    long end = read_from(session, file, 0, &bytes);
    if (end > PAGE) {
        memset(bytes + end - PAGE, 0xff, PAGE);
        end = read_from(session, file, end - PAGE, &bytes);
    }
    if (ask(session, session->files, FCLOSE, &(struct remote_arg){&file, sizeof file}) || end < 0) {
        free(bytes);
        return NULL;
    }
    check_size(session, name, *size = end);
    return bytes;
}
