// Sub-group functions among branches that the lanes take differently. Each kernel turns its
// work-item's cell into a result.

#define KERNEL(name) kernel REQUIRED void name(global uint *cells, global uint *size)
#define START                                                                                      \
    global uint *cell = cells + get_global_id(0);                                                  \
    uint x = *cell;                                                                                \
    *size = get_max_sub_group_size();
#define ACTIVE sub_group_ballot_bit_count(sub_group_ballot(1))

KERNEL(after_a_loop) {
    START
    uint seen = 0;
    for (uint i = 0; i < x % 5; i++) {
        seen = seen * 100 + ACTIVE;
    }
    *cell = seen + sub_group_reduce_add(x);
}

KERNEL(on_both_sides) {
    START
    uint side;
    if (x & 1) {
        side = ACTIVE + 100;
    } else {
        side = ACTIVE * 3;
    }
    *cell = side + 1000 * sub_group_scan_inclusive_add(side);
}

KERNEL(in_nested_loops) {
    START
    uint seen = 0;
    for (uint round = 0; round < x % 4 + 2; round++) {
        if ((x >> round & 3) == 0) {
            continue;
        }
        for (uint i = 0; i < x % 3; i++) {
            seen = seen * 31 + ACTIVE;
        }
        if ((x >> round & 7) == 5) {
            break;
        }
        seen = seen * 31 + ACTIVE;
    }
    *cell = seen + sub_group_reduce_max(x);
}

KERNEL(through_local_memory) {
    local uint shared[256];
    START
    uint item = get_local_id(0), lane = get_sub_group_local_id();
    for (uint round = 0; round < 2; round++) {
        shared[item] = x;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        x = 2 * x + shared[item - lane + (lane + 1) % get_sub_group_size()];
        sub_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);
    }
    *cell = x;
}
