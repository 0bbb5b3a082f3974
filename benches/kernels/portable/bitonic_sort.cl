// Each group sorts twice as many keys as it has work-items, in local memory.
inline void order(local uint *a, local uint *b, bool ascending) {
    if ((*a > *b) == ascending) {
        uint first = *a;
        *a = *b;
        *b = first;
    }
}

kernel void bitonic_sort(global uint *out, global const uint *in, local uint *keys) {
    const uint me = get_local_id(0), items = get_local_size(0);
    const size_t at = get_group_id(0) * 2 * items + me;
    keys[me] = in[at];
    keys[me + items] = in[at + items];
    for (uint size = 2; size <= 2 * items; size <<= 1) {
        bool ascending = (me & (size / 2)) == 0;
        for (uint stride = size / 2; stride > 0; stride >>= 1) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint low = 2 * me - (me & (stride - 1));
            order(&keys[low], &keys[low + stride], ascending);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = keys[me];
    out[at + items] = keys[me + items];
}
