// /dev/ion: memory that lasts while it has a handle or a shared descriptor, which is a memfd.

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

static const size_t HEAP_SIZE = (size_t)3 << 30;

// An ION allocation. `client` is the open /dev/ion that holds its handle, and `descriptor` is its
// shared descriptor. Each is -1 while there is none.
static struct block {
    int client, handle, descriptor;
    size_t size;
    bool is_mapped;
    struct block *next;
} *blocks;
static size_t allocated_bytes, mapped_bytes;

static void free_unreferenced_blocks(void) {
    for (struct block **link = &blocks, *block; (block = *link);) {
        if (block->client < 0 && block->descriptor < 0) {
            *link = block->next;
            allocated_bytes -= block->size;
            mapped_bytes -= block->is_mapped ? block->size : 0;
            free(block);
        } else {
            link = &block->next;
        }
    }
}

static int allocate(int client, struct ion_allocation *request) {
    static int last_handle;
    if (!request->size || request->size > UINT32_MAX) {
        return violation("ION_IOC_ALLOC of %zu bytes, which the DSP cannot map", request->size);
    }
    if (request->heaps != ION_SYSTEM_HEAP || request->flags & ~ION_CACHED ||
        request->alignment > PAGE) {
        return violation("ION_IOC_ALLOC with heaps %#x, flags %#x and alignment %zu",
                         request->heaps, request->flags, request->alignment);
    }
    const size_t size = (request->size + PAGE - 1) / PAGE * PAGE;
    if (size > HEAP_SIZE - allocated_bytes) {
        return -ENOMEM;
    }
    struct block *block = zeroed(sizeof *block);
    *block = (struct block){client, request->handle = ++last_handle, -1, size, false, blocks};
    blocks = block;
    allocated_bytes += size;
    counts.alive++;
    return 0;
}

static struct block *find(int client, int handle) {
    struct block *block = blocks;
    while (block && (block->client != client || block->handle != handle)) {
        block = block->next;
    }
    return block;
}

static int share(int client, struct ion_share *request) {
    struct block *block = find(client, request->handle);
    if (!block || block->descriptor >= 0) {
        return violation("ION_IOC_SHARE of handle %d, which is unknown or shared", request->handle);
    }
    const int descriptor = memfd_create("stand-in ION", MFD_CLOEXEC);
    if (descriptor >= 0 && ftruncate(descriptor, block->size)) {
        close(descriptor);
        return -ENOMEM;
    }
    const int result = track_descriptor(descriptor, ION_MEMORY);
    if (result < 0) {
        return result;
    }
    block->descriptor = request->descriptor = descriptor;
    return 0;
}

static int free_handle(int client, const int32_t *handle) {
    struct block *block = find(client, *handle);
    if (!block) {
        return violation("ION_IOC_FREE of handle %d, which is unknown", *handle);
    }
    block->client = -1;
    counts.alive--;
    free_unreferenced_blocks();
    return 0;
}

int ion_ioctl(int client, unsigned long code, void *argument) {
    switch (code) {
    case ION_ALLOC:
        return allocate(client, argument);
    case ION_SHARE:
        return share(client, argument);
    case ION_FREE:
        return free_handle(client, argument);
    }
    return violation("/dev/ion has no ioctl %#lx", code);
}

// As in the kernel, closing the device frees the handles that it still has.
void ion_closed(int descriptor) {
    for (struct block *block = blocks; block; block = block->next) {
        if (block->client == descriptor) {
            block->client = -1;
            counts.alive--;
        }
        if (block->descriptor == descriptor) {
            block->descriptor = -1;
        }
    }
    free_unreferenced_blocks();
}

static struct block *block_of_descriptor(int descriptor) {
    struct block *block = descriptor >= 0 ? blocks : NULL;
    while (block && block->descriptor != descriptor) {
        block = block->next;
    }
    return block;
}

size_t ion_size(int descriptor) {
    const struct block *block = block_of_descriptor(descriptor);
    return block ? block->size : 0;
}

bool ion_map(int descriptor) {
    struct block *block = block_of_descriptor(descriptor);
    if (!block->is_mapped && mapped_bytes + block->size < ADDRESS_SPACE) {
        block->is_mapped = true;
        mapped_bytes += block->size;
    }
    return block->is_mapped;
}
