// Copying and filling. Hexagon traps on a misaligned access, so words move only between aligned
// places.

typedef uint64_t __attribute__((may_alias)) chunk;

static void *copy_upwards(void *destination, const void *source, size_t size) {
    unsigned char *to = destination;
    const unsigned char *from = source;
    if (((uintptr_t)to ^ (uintptr_t)from) % sizeof(chunk) == 0) {
        for (; size && (uintptr_t)to % sizeof(chunk); size--) {
            *to++ = *from++;
        }
        for (; size >= sizeof(chunk); size -= sizeof(chunk)) {
            *(chunk *)to = *(const chunk *)from;
            to += sizeof(chunk), from += sizeof(chunk);
        }
    }
    while (size--) {
        *to++ = *from++;
    }
    return destination;
}

ROUTINE void *memcpy(void *to, const void *from, size_t size) {
    return copy_upwards(to, from, size);
}

ROUTINE void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from,
                                                                    size_t size) {
    return copy_upwards(to, from, size);
}

ROUTINE void *memmove(void *to, const void *from, size_t size) {
    if ((uintptr_t)to - (uintptr_t)from >= size) {
        return copy_upwards(to, from, size);
    }
    while (size--) {
        ((unsigned char *)to)[size] = ((const unsigned char *)from)[size];
    }
    return to;
}

ROUTINE void *memset(void *destination, int byte, size_t size) {
    unsigned char *to = destination;
    for (; size && (uintptr_t)to % sizeof(chunk); size--) {
        *to++ = byte;
    }
    for (; size >= sizeof(chunk); size -= sizeof(chunk), to += sizeof(chunk)) {
        *(chunk *)to = (unsigned char)byte * 0x0101010101010101u;
    }
    while (size--) {
        *to++ = byte;
    }
    return destination;
}
