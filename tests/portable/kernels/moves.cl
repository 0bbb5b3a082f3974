// Moves vectors of N lanes of T through every address space. The test defines T and N.

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define V JOIN(T, N)
#define LOAD JOIN(vload, N)
#define STORE JOIN(vstore, N)
#define ITEMS 12

// Each pointer is one element off the vector's alignment. Items swap vectors in local memory.
kernel void vectors(global T *out, global const T *in, constant T *table) {
    local T shared[ITEMS * N + 1];
    T own[2 * N + 1];
    size_t i = get_local_id(0);
    STORE(LOAD(i, in + 1), i, shared + 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    STORE(LOAD(ITEMS - 1 - i, shared + 1), i % 2, own + 1);
    STORE(LOAD(i, table + 1), 1 - i % 2, own + 1);
    STORE(LOAD(i % 2, own + 1), 4 * i, out + 1);
    STORE(LOAD(1 - i % 2, own + 1), 4 * i + 2, out + 1);
}

// Each group reverses 29 vectors, and every third of its input, into places 2 apart.
kernel void copies(global V *out, global const V *in) {
    local V whole[29], thirds[29], reversed[2][29];
    in += get_group_id(0) * 87;
    out += get_group_id(0) * 87;
    prefetch(in, 87);
    event_t events[2];
    events[0] = async_work_group_copy(whole, in, 29, 0);
    events[1] = async_work_group_strided_copy(thirds, in, 29, 3, 0);
    wait_group_events(2, events);
    size_t item = (get_local_id(2) * 2 + get_local_id(1)) * 3 + get_local_id(0);
    for (size_t i = item; i < 29; i += ITEMS) {
        reversed[0][i] = whole[28 - i];
        reversed[1][i] = thirds[28 - i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t both = async_work_group_copy(out, reversed[0], 29, 0);
    both = async_work_group_strided_copy(out + 29, reversed[1], 29, 2, both);
    wait_group_events(1, &both);
}
