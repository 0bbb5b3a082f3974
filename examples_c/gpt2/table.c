#include "table.h"

#include "fail.h"

#include <stdlib.h>
#include <string.h>

struct TableSlot {
    const void *key;
    uint32_t size;
    int32_t value;
};

Table table_create(size_t capacity) {
    /* At most half full, so that probes are short and always end. */
    size_t count = 2;
    while (count < 2 * capacity)
        count *= 2;
    return (Table){allocate(count, sizeof(struct TableSlot)), count - 1};
}

void table_free(Table *table) { free(table->slots); }

static uint32_t fnv1a(const unsigned char *bytes, size_t size) {
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 16777619u;
    return hash;
}

static struct TableSlot *probe(const Table *table, const void *key, size_t size) {
    for (size_t i = fnv1a(key, size);; i++) {
        struct TableSlot *slot = &table->slots[i & table->mask];
        if (!slot->key || (slot->size == size && memcmp(slot->key, key, size) == 0))
            return slot;
    }
}

void table_put(Table *table, const void *key, size_t size, int32_t value) {
    *probe(table, key, size) = (struct TableSlot){key, (uint32_t)size, value};
}

int32_t table_get(const Table *table, const void *key, size_t size) {
    const struct TableSlot *slot = probe(table, key, size);
    return slot->key ? slot->value : TABLE_ABSENT;
}
