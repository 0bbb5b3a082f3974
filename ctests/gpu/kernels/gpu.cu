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
