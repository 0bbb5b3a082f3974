#include "protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helper.h"

static FILE *reply;
static char *reply_bytes;
static size_t reply_size;

static _Noreturn void exit_out_of_memory(void) {
    fputs("out of memory\n", stderr);
    _exit(1);
}

void *allocate(size_t size) {
    void *block = malloc(size);
    if (!block) {
        exit_out_of_memory();
    }
    return block;
}

uint32_t get_u32(void) {
    uint32_t value;
    receive_from_host(&value, sizeof value);
    return value;
}

uint64_t get_u64(void) {
    uint64_t value;
    receive_from_host(&value, sizeof value);
    return value;
}

char *get_string(size_t *size) {
    const uint64_t length = get_u64();
    char *text = allocate(length + 1);
    receive_from_host(text, length);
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
        exit_out_of_memory();
    }
}

uint32_t next_request(void) {
    set_idle(true);
    const uint32_t kind = get_u32();
    set_idle(false);
    reply = open_memstream(&reply_bytes, &reply_size);
    if (!reply) {
        exit_out_of_memory();
    }
    // Room for the length.
    put_u64(0);
    return kind;
}

void put_u32(uint32_t value) { put(&value, sizeof value); }

void put_u64(uint64_t value) { put(&value, sizeof value); }

void put_bytes(const char *bytes, size_t size) {
    put_u64(size);
    put(bytes, size);
}

void put_string(const char *text) { put_bytes(text, strlen(text)); }

void send_reply(void) {
    if (fclose(reply)) {
        exit_out_of_memory();
    }
    const uint64_t length = reply_size - sizeof length;
    memcpy(reply_bytes, &length, sizeof length);
    send_to_host(reply_bytes, reply_size);
    free(reply_bytes);
}
