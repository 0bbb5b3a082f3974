#include "random.h"

_Thread_local struct generator generator;

// SplitMix64.
uint64_t any_bits(void) {
    uint64_t bits = generator.state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

uint64_t random_below(uint64_t limit) { return any_bits() % limit; }

bool one_in(uint64_t count) { return random_below(count) == 0; }

bool should_corrupt(void) { return generator.mode == BAD_ARGUMENTS && one_in(4); }

size_t huge_size(void) {
    const size_t power = (size_t)1 << (56 + random_below(8));
    return ONE_OF(size_t, SIZE_MAX, SIZE_MAX - random_below(8192), power, power - 1,
                  power + random_below(8192));
}

size_t size_or_huge(size_t size) { return should_corrupt() ? huge_size() : size; }

uint32_t code_or_junk(uint32_t code) {
    return should_corrupt() ? ONE_OF(uint32_t, 0, UINT32_MAX, random_below(32),
                                     1u << random_below(32), any_bits())
                            : code;
}

const char *name_or_junk(const char *name) {
    return should_corrupt() ? ONE_OF(const char *, NULL, "", "no such name", "\xff\xfe", "%n%s\n")
                            : name;
}

size_t any_size(void) {
    // From 2 MiB the CPU's memory is mapped, not taken from the heap.
    return one_in(500)
               ? 2 << 20
               : ONE_OF(size_t, random_below(8), 64, 256, 4096, random_below(5000), 1 << 16);
}

uint64_t brief_timeout(void) { return ONE_OF(uint64_t, 0, 0, 0, 1, 1000, random_below(1000000)); }
