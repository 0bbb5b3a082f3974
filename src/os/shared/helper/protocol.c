#include "protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "helper.h"

static char *reply;
static size_t reply_size, reply_capacity;

static _Noreturn void exit_out_of_memory(void) {
    fputs("out of memory\n", stderr);
    _Exit(1);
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
    if (size > reply_capacity - reply_size) {
        reply_capacity = 2 * reply_size + size;
        reply = realloc(reply, reply_capacity);
        if (!reply) {
            exit_out_of_memory();
        }
    }
    if (size) {
        memcpy(reply + reply_size, bytes, size);
        reply_size += size;
    }
}

uint32_t next_request(void) {
    set_idle(true);
    const uint32_t kind = get_u32();
    set_idle(false);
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
    const uint64_t length = reply_size - sizeof length;
    memcpy(reply, &length, sizeof length);
    send_to_host(reply, reply_size);
    free(reply);
    reply = NULL;
    reply_size = reply_capacity = 0;
}
