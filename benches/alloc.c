// Times an allocation from the pool and its free, against malloc and free. The process launches a
// kernel first, so that it has worker threads as a real program would.
#include "harness.h"

static tiny t;
static size_t size;

static void pooled(long count) {
    for (long i = 0; i < count; i++) {
        tg_buffer *buffer;
        check(tg_alloc(t.device, size, NULL, &buffer));
        check(tg_free(buffer));
    }
}

static void heap(long count) {
    for (long i = 0; i < count; i++) {
        void *volatile block = malloc(size);
        free(block);
    }
}

int main(void) {
    t = tiny_open("CPU", TINY_C);
    tiny_launch(&t, NULL, 1);
    tiny_verify(&t);
    size = 64 << 10;
    measure_pair("large", pooled, heap, 200000);
    // At this size glibc needs no lock, as it has a cache for each thread.
    size = 256;
    measure_pair("small", pooled, heap, 200000);

    tg_pool_info pool = {.struct_size = sizeof pool};
    check(tg_pool_query(t.device, &pool));
    REQUIRE(pool.misses < 10);
    return 0;
}
