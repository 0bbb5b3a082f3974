// The requests that the DSP sends to the listener to load a library: a heap, and then the file.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

// Not a round number, so that a file ends in the middle of a read.
enum { CHUNK = 12345, MAX_FILE_SIZE = 1 << 28 };

static bool is_heap_mapping(const struct session *session, uint64_t address, uint64_t size) {
    for (unsigned i = 0; i < MAX_HEAP_MAPPINGS; i++) {
        if (session->heap_mappings[i].dsp_address == address &&
            session->heap_mappings[i].size == size) {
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
    const int result = call_listener(session, memory, REQUEST_MAP, args);
    *address = out[1];
    if (!result && !is_heap_mapping(session, *address, size)) {
        return violation("the listener gave the DSP memory that did not come from MMAP");
    }
    return result;
}

// Opens the host's file and memory interfaces, as the DSP does before its first load. It grows the
// heap twice and returns the second piece, so that both mapping and unmapping are exercised.
static bool open_host_services(struct session *session) {
    uint32_t memory;
    uint64_t permanent, temporary[] = {0, 64 << 10};
    if (open_host_interface(session, "apps_std", &session->files) ||
        open_host_interface(session, "apps_mem", &memory) ||
        grow_heap(session, memory, 1 << 20, &permanent) ||
        grow_heap(session, memory, temporary[1], &temporary[0])) {
        return false;
    }
    if (!call_listener(session, memory, REQUEST_UNMAP,
                       &(struct remote_arg){temporary, sizeof temporary}) &&
        is_heap_mapping(session, temporary[0], temporary[1])) {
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
    return call_listener(session, session->files, FOPEN, args);
}

// Reads the file from `start` to its end into `*bytes`. Returns the end offset, or -1 on failure.
static long read_from(struct session *session, uint32_t file, uint32_t start, uint8_t **bytes) {
    uint32_t seek[] = {file, start, SEEK_SET}, in[] = {file, CHUNK}, out[2] = {0};
    if (call_listener(session, session->files, FSEEK, &(struct remote_arg){seek, sizeof seek})) {
        return -1;
    }
    long end = start;
    for (; !out[1]; end += out[0]) {
        if (!(*bytes = realloc(*bytes, end + CHUNK))) {
            abort();
        }
        const struct remote_arg args[] = {
            {in, sizeof in}, {out, sizeof out}, {*bytes + end, CHUNK}};
        if (call_listener(session, session->files, FREAD, args)) {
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
    if (!call_listener(session, session->files, STAT, args) && out[STAT_SIZE] != size) {
        violation("stat disagrees with fread about the size of %s", name);
    }
}

uint8_t *fetch_file(struct session *session, const char *name, size_t *size) {
    uint32_t file;
    session->has_host_services = session->has_host_services || open_host_services(session);
    if (!session->has_host_services || open_file(session, name, &file)) {
        return NULL;
    }
    // Read the file, then overwrite the last page and read it again, to check that seeking works.
    uint8_t *bytes = NULL;
    long end = read_from(session, file, 0, &bytes);
    if (end > PAGE) {
        memset(bytes + end - PAGE, 0xff, PAGE);
        end = read_from(session, file, end - PAGE, &bytes);
    }
    if (call_listener(session, session->files, FCLOSE, &(struct remote_arg){&file, sizeof file}) ||
        end < 0) {
        free(bytes);
        return NULL;
    }
    check_size(session, name, *size = end);
    return bytes;
}
