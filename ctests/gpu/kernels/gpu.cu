// Kernels that need a GPU's own features, with the macros of the conformance suite's prelude.

KERNEL spin_until_set(volatile i32 *flag) {
    while (*flag == 0) {
    }
}

// Each of two threads reads what the other wrote at its end of the shared memory.
KERNEL swap_ends(i32 *out, i32 last) {
    extern __shared__ i32 words[];
    words[ITEM(0) * last] = 10 + ITEM(0);
    BARRIER();
    out[ITEM(0)] = words[(1 - ITEM(0)) * last];
}

struct Mixed {
    u8 small;
    i64 wide;
    i16 last;
};

KERNEL unpack(i64 *out, u8 before, Mixed mixed, i32 after) {
    out[0] = before;
    out[1] = mixed.small;
    out[2] = mixed.wide;
    out[3] = mixed.last;
    out[4] = after;
}

#define TAKES_ALIGNED(bytes)                                                                       \
    struct alignas(bytes) Aligned##bytes {                                                         \
        i32 words[32];                                                                             \
    };                                                                                             \
    KERNEL aligned_##bytes(Aligned##bytes block, i32 *out, i32 last) {                             \
        out[0] = block.words[0];                                                                   \
        out[1] = block.words[31];                                                                  \
        out[2] = last;                                                                             \
    }

TAKES_ALIGNED(32)
TAKES_ALIGNED(64)
TAKES_ALIGNED(128)

// Each of these copies four words.

KERNEL copy_scalars(i32 *to, const i32 *__restrict__ from) {
    for (i32 i = 0; i < 4; i++) {
        to[i] = from[i];
    }
}

KERNEL copy_to_vector(i32 *to, const i32 *from) {
    ((int4 *)to)[ITEM(0)] = make_int4(from[0], from[1], from[2], from[3]);
}

__device__ __attribute__((noinline)) int4 load_vector(const i32 *from) {
    return *(const int4 *)from;
}

KERNEL copy_from_vector(i32 *to, const i32 *from) {
    const int4 words = load_vector(from);
    to[0] = words.x, to[1] = words.y, to[2] = words.z, to[3] = words.w;
}

KERNEL copy_either_way(i32 *to, const i32 *from) {
    if (((size_t)to | (size_t)from) % 16 == 0) {
        *(int4 *)to = *(const int4 *)from;
    } else {
        to[0] = from[0], to[1] = from[1], to[2] = from[2], to[3] = from[3];
    }
}
