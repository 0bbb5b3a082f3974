// Kernels for global offsets and partial groups. Each work-item writes the row of its linear id.

// Never asks about its group, so the runtime may regroup it.
kernel void global_ids(global uint *out) {
    global uint *row = out + 6 * get_global_linear_id();
    for (int axis = 0; axis < 3; axis++) {
        row[axis] = get_global_id(axis);
        row[3 + axis] = get_global_offset(axis);
    }
}

// The last column comes through local memory, from the work-item at the other end of the group.
void describe(global uint *out, local uint *shared) {
    global uint *row = out + 23 * get_global_linear_id();
    for (int axis = 0; axis < 3; axis++) {
        row[axis] = get_global_id(axis);
        row[3 + axis] = get_global_size(axis);
        row[6 + axis] = get_local_id(axis);
        row[9 + axis] = get_local_size(axis);
        row[12 + axis] = get_enqueued_local_size(axis);
        row[15 + axis] = get_group_id(axis);
        row[18 + axis] = get_num_groups(axis);
    }
    size_t item = get_local_linear_id();
    row[21] = item;
    shared[item] = get_global_linear_id();
    barrier(CLK_LOCAL_MEM_FENCE);
    row[22] = shared[get_local_size(0) * get_local_size(1) * get_local_size(2) - 1 - item];
}

kernel void all_ids(global uint *out) {
    local uint shared[64];
    describe(out, shared);
}

__attribute__((reqd_work_group_size(4, 3, 1))) kernel void required(global uint *out) {
    local uint shared[12];
    describe(out, shared);
}
