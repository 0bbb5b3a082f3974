/* A hash table of fixed capacity, from byte strings to non-negative integers. */
#ifndef GPT2_TABLE_H
#define GPT2_TABLE_H

#include <stddef.h>
#include <stdint.h>

enum { TABLE_ABSENT = -1 };

typedef struct {
    struct TableSlot *slots;
    size_t mask;
} Table;

Table table_create(size_t capacity);
void table_free(Table *table);

/* Adds or replaces an entry. The key is borrowed, and must outlive the table. */
void table_put(Table *table, const void *key, size_t size, int32_t value);

/* Returns the key's value, or TABLE_ABSENT. */
int32_t table_get(const Table *table, const void *key, size_t size);

#endif
