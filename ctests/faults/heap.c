#include "heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "check.h"
#include "library.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static atomic_long blocks;

// A counted block has one extra word at its end, which holds a tag derived from its address.
static uintptr_t *last_word(void *block) {
    return (uintptr_t *)((char *)block + malloc_usable_size(block)) - 1;
}

static uintptr_t tag(void *block) { return (uintptr_t)block * 0x9e3779b97f4a7c15; }

static size_t padded(size_t size) {
    return size < SIZE_MAX - sizeof(uintptr_t) ? size + sizeof(uintptr_t) : size;
}

static void *count(void *block, bool is_counted) {
    if (block && is_counted) {
        *last_word(block) = tag(block);
        blocks++;
    }
    return block;
}

static bool uncount(void *block) {
    const bool is_counted = block && *last_word(block) == tag(block);
    if (is_counted) {
        *last_word(block) = 0;
        blocks--;
    }
    return is_counted;
}

void *malloc(size_t size) { return count(__libc_malloc(padded(size)), CALLED_BY_LIBTGRT); }

void *calloc(size_t items, size_t size) {
    const size_t total = size && items > SIZE_MAX / size ? SIZE_MAX : items * size;
    return count(__libc_calloc(padded(total), 1), CALLED_BY_LIBTGRT);
}

void *realloc(void *block, size_t size) {
    const bool is_counted = uncount(block);
    return count(__libc_realloc(block, padded(size)), is_counted);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = count(__libc_memalign(alignment, padded(size)), CALLED_BY_LIBTGRT);
    return *block ? 0 : ENOMEM;
}

void free(void *block) {
    uncount(block);
    __libc_free(block);
}

void confine_malloc(void) { CHECK(mallopt(M_MMAP_MAX, 0) && mallopt(M_ARENA_MAX, 1)); }

long live_blocks(void) { return blocks; }
