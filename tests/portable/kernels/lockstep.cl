// Kernels whose results depend on the order in which work-items, or vectors of them, run.

// Each work-item keeps its own result of a local atomic across a barrier.
kernel void take_ticket(global int *out, global int *shared) {
    local int next;
    if (get_local_id(0) == 0)
        next = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int ticket = atomic_inc(&next);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_local_id(0)] = ticket;
}

// All work-items load from one address, and yet each gets another value.
kernel void count_under_lock(global int *out, global int *shared) {
    while (atomic_cmpxchg(shared, 0, 1)) {
    }
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    int ticket = shared[1]++;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(shared, 0);
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[get_local_id(0)] = ticket;
}

// The two stores are adjacent, but the barrier orders each before its neighbour's second.
__attribute__((intel_reqd_sub_group_size(8))) kernel void overwrite_neighbour(global int *out,
                                                                              global int *shared) {
    int at = shared[0] + get_local_id(0) * (shared[1] + 1);
    out[at] = 1;
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
    out[at + 1] = 2;
}

// The last sub-group is partial. Its inactive lanes would read cells that have changed by then.
__attribute__((intel_reqd_sub_group_size(8))) kernel void read_then_change(global int *out,
                                                                           global int *shared) {
    local int cells[8];
    int me = get_local_id(0);
    if (me < 8)
        cells[me] = me + 10;
    barrier(CLK_LOCAL_MEM_FENCE);
    int seen = cells[get_sub_group_local_id()];
    if (me >= 4 && me < 8)
        cells[me] = -1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[me] = seen;
    shared[0] = cells[4];
}

// The id passes from INT_MAX to INT_MIN within a vector.
kernel void narrow_id(global long *out) {
    int id = get_global_id(0);
    out[get_global_id(0) - get_global_offset(0)] = id;
}

// The index of the first lane overflows, but that lane is inactive.
kernel void overflow_in_inactive_lane(global int *out, global int *shared) {
    int id = get_global_id(0), step = 300000000 + shared[0];
    long wide = id >= 8 ? (id - 8) * step : 0;
    out[id] = out[id + wide / 4000000000] + wide / step;
}
