// Running sums within each group, by doubling, and each group's total. A group has up to 256 items.
kernel void scan(global float *out, global float *totals, global const float *in, int n) {
    local float sums[256];
    int i = get_global_id(0), me = get_local_id(0), size = get_local_size(0);
    sums[me] = i < n ? in[i] : 0;
    for (int step = 1; step < size; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        float before = me >= step ? sums[me - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[me] += before;
    }
    if (i < n)
        out[i] = sums[me];
    if (me == size - 1)
        totals[get_group_id(0)] = sums[me];
}

// Finishes the scan, given the running sums of the groups' totals.
kernel void carry(global float *out, global const float *carried, int n) {
    int i = get_global_id(0), group = get_group_id(0);
    if (i < n && group > 0)
        out[i] += carried[group - 1];
}
