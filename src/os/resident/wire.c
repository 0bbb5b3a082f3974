#include "wire.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "follow.h"

static FILE *reply;
static char *reply_bytes;
static size_t reply_size;

static _Noreturn void run_out_of_memory(void) {
    fputs("out of memory\n", stderr);
    _exit(1);
}

void *allocate(size_t size) {
    void *block = malloc(size);
    if (!block) {
        run_out_of_memory();
    }
    return block;
}

static void get(void *bytes, size_t size) {
    if (!receive(STDIN_FILENO, bytes, size, NULL)) {
        _exit(0);
    }
}

uint32_t get_u32(void) {
    uint32_t value;
    get(&value, sizeof value);
    return value;
}

uint64_t get_u64(void) {
    uint64_t value;
    get(&value, sizeof value);
    return value;
}

char *get_string(size_t *size) {
    const uint64_t length = get_u64();
    char *text = allocate(length + 1);
    get(text, length);
    text[length] = 0;
    if (size) {
        *size = length;
    }
    return text;
}

struct list get_list(void) {
    const size_t count = get_u64();
    const struct list list = {count, allocate((count + 1) * sizeof(char *))};
    for (size_t i = 0; i <= count; i++) {
        list.items[i] = i < count ? get_string(NULL) : NULL;
    }
    return list;
}

void free_list(struct list list) {
    for (size_t i = 0; i < list.count; i++) {
        free(list.items[i]);
    }
    free(list.items);
}

static void put(const void *bytes, size_t size) {
    if (size && fwrite(bytes, 1, size, reply) != size) {
        run_out_of_memory();
    }
}

void begin_reply(void) {
    reply = open_memstream(&reply_bytes, &reply_size);
    if (!reply) {
        run_out_of_memory();
    }
    // Room for the length.
    put_u64(0);
}

void put_u32(uint32_t value) { put(&value, sizeof value); }

void put_u64(uint64_t value) { put(&value, sizeof value); }

void put_bytes(const char *bytes, size_t size) {
    put_u64(size);
    put(bytes, size);
}

void put_string(const char *text) { put_bytes(text, strlen(text)); }

void send_reply(void) {
    record_libraries();
    if (fclose(reply)) {
        run_out_of_memory();
    }
    const uint64_t length = reply_size - sizeof length;
    memcpy(reply_bytes, &length, sizeof length);
    for (size_t sent = 0; sent < reply_size;) {
        const ssize_t written = write(STDIN_FILENO, reply_bytes + sent, reply_size - sent);
        if (written < 0) {
            _exit(0);
        }
        sent += (size_t)written;
    }
    free(reply_bytes);
}
