#include "pages.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// MADV_POPULATE_READ and _WRITE. Before Linux 5.14 they are refused, which costs only time.
enum { UNTOUCHED, READ = 22, WRITTEN = 23 };

// A little more than a small compile allocates.
enum { HEAP_BYTES = 4 << 20 };

// What an entry of /proc/self/pagemap says of a page.
static int use_of(uint64_t entry) {
    enum { EXCLUSIVE = 56, FILE_BACKED = 61, PRESENT = 63 };
    if (!(entry >> PRESENT & 1)) {
        return UNTOUCHED;
    }
    return entry >> FILE_BACKED & 1 ? READ : entry >> EXCLUSIVE & 1 ? WRITTEN : UNTOUCHED;
}

static void add(struct pages *used, struct range next) {
    struct range *last = used->count ? &used->ranges[used->count - 1] : NULL;
    if (last && last->end == next.start && last->advice == next.advice) {
        last->end = next.end;
    } else if (next.advice != UNTOUCHED && used->count < MOST_RANGES) {
        used->ranges[used->count++] = next;
    }
}

static void note_mapping(struct pages *used, int pagemap, uintptr_t start, uintptr_t end) {
    const size_t page = (size_t)getpagesize();
    uint64_t entries[1024];
    while (start < end) {
        const size_t left = (end - start) / page * sizeof *entries;
        const ssize_t size = pread(pagemap, entries, left < sizeof entries ? left : sizeof entries,
                                   (off_t)(start / page * sizeof *entries));
        if (size <= 0) {
            return;
        }
        for (size_t i = 0; i < (size_t)size / sizeof *entries; i++, start += page) {
            add(used, (struct range){(char *)start, (char *)start + page, use_of(entries[i])});
        }
    }
}

// The process is about to end, so nothing is closed.
void note_pages(struct pages *used) {
    FILE *maps = fopen("/proc/self/maps", "re");
    const int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    uintptr_t start, end;
    char mode[5];
    used->count = 0;
    while (maps && fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %4s%*[^\n]", &start, &end, mode) == 3) {
        if (mode[0] == 'r' && mode[3] == 'p') {
            note_mapping(used, pagemap, start, end);
        }
    }
}

// Gives the heap the size that it will need, in huge pages where there are any.
static void grow_heap(void) {
    mallopt(M_MMAP_THRESHOLD, 2 * HEAP_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * HEAP_BYTES);
    char *volatile block = malloc(HEAP_BYTES);
    madvise((void *)((uintptr_t)block & -(uintptr_t)getpagesize()), HEAP_BYTES, MADV_HUGEPAGE);
    free(block);
}

void map_pages(const struct pages *used) {
    grow_heap();
    for (const struct range *range = used->ranges; range < used->ranges + used->count; range++) {
        madvise(range->start, (size_t)(range->end - range->start), range->advice);
    }
}
