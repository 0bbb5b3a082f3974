// Kernels that take bytes, and add 1 to the first 256 of them in ways that assume some alignment.

#include <stdint.h>

#ifdef __hexagon__
#define WIDTH 128
#else
#define WIDTH 32
#endif

typedef uint8_t vector __attribute__((vector_size(WIDTH), aligned(WIDTH)));
enum { SIZE = 256, COUNT = SIZE / WIDTH };

void cast(uint8_t *bytes, uint8_t *done) {
    for (int i = 0; i < COUNT; i++) {
        ((vector *)bytes)[i] += 1;
    }
    *done = 1;
}

__attribute__((noinline)) static void step(void *vectors, int count) {
    for (vector *at = vectors; count--; at++) {
        *at += 1;
    }
}

void in_helper(uint8_t *bytes, uint8_t *done) {
    step(bytes, COUNT + *done);
    *done = 1;
}

void through_pointer_to_helper(uint8_t *bytes, uint8_t *done) {
    void (*volatile function)(void *, int) = step;
    function(bytes, COUNT);
    *done = 1;
}

void through_integer(uint8_t *bytes, uint8_t *done) {
    for (int i = 0; i < COUNT + *done; i++) {
        *(vector *)((uintptr_t)bytes + i * WIDTH) += 1;
    }
    *done = 1;
}

void through_memory(uint8_t *bytes, uint8_t *done) {
    volatile struct {
        int count;
        void *start;
    } job = {COUNT, bytes};
    step(job.start, job.count);
    *done = 1;
}

void up_to_end(uint8_t *bytes, uint8_t *done) {
    for (vector *at = (vector *)bytes; at < (vector *)(bytes + SIZE + *done); at++) {
        *at += 1;
    }
    *done = 1;
}

void copied(uint8_t *bytes, uint8_t *done) {
    for (int i = 0; i < COUNT; i++) {
        vector next;
        __builtin_memcpy(&next, (vector *)bytes + i, WIDTH);
        next += 1;
        __builtin_memcpy((vector *)bytes + i, &next, WIDTH);
    }
    *done = 1;
}

// The rest take any address.

void scalar(uint8_t *bytes, uint8_t *done) {
    for (int i = 0; i < SIZE; i++) {
        bytes[i]++;
    }
    *done = 1;
}

void peeled(uint8_t *bytes, uint8_t *done) {
    uint8_t *end = bytes + SIZE;
    for (; (uintptr_t)bytes % WIDTH; bytes++) {
        ++*bytes;
    }
    for (; bytes + WIDTH <= end; bytes += WIDTH) {
        *(vector *)bytes += 1;
    }
    for (; bytes < end; bytes++) {
        ++*bytes;
    }
    *done = 1;
}
