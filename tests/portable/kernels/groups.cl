// Kernels that test how work-items are grouped, and what they keep across barriers.

kernel void running_total(global uint *cells, local uint *part) {
    size_t i = get_local_id(0);
    part[i] = cells[get_global_id(0)];
    for (size_t gap = 1; gap < get_local_size(0); gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint before = i >= gap ? part[i - gap] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        part[i] += before;
    }
    cells[get_global_id(0)] = part[i];
}

#define PLACE(id, size) ((id(2) * size(1) + id(1)) * size(0) + id(0))

kernel void mark(global uint *cells) {
    cells[PLACE(get_global_id, get_global_size)] += get_work_dim() + get_global_size(3);
}

// Adds 1 only if the id functions agree with each other and no group is partial.
kernel void mark_by_group(global uint *cells) {
    bool agree = true;
    for (uint axis = 0; axis < get_work_dim(); axis++) {
        size_t size = get_local_size(axis);
        agree &= get_group_id(axis) * size + get_local_id(axis) == get_global_id(axis);
        agree &= get_num_groups(axis) * size == get_global_size(axis);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    cells[PLACE(get_global_id, get_global_size)] += agree;
}

typedef struct {
    char tag;
    float4 lanes;
    int counts[3];
} Record;

// Values of every shape cross the barrier, and each item changes its own copy of the struct.
kernel void keep_all(global float *out, global const float *in, Record record) {
    local Record shared[2];
    int i = get_local_id(0);
    float3 three = (float3)(in[i], in[i + 1], 2) * in[0];
    double wide = in[i] * 0.5;
    char narrow = (char)(int)in[i];
    bool flag = in[i] > 2;
    global const float *pointer = in + (int)in[i];
    record.counts[i % 3] += i;
    if (i == 1) {
        shared[1] = record;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = three.x + three.y * three.z + (float)wide + narrow + *pointer + record.lanes.w +
             record.counts[i % 3] + shared[1].counts[1] + shared[1].tag;
    if (flag) {
        out[i] += (size_t)&shared[1].lanes % 16 + 100;
    }
}

kernel void leave_early(global uint *cells, uint count) {
    local uint part[64];
    uint i = get_local_id(0);
    if (i >= count) {
        return;
    }
    part[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    cells[i] = 1 + part[count - 1 - i];
}

kernel void large_private_array(global uint *cells) {
    uint own[16384], i = get_local_id(0);
    own[cells[i]] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    cells[i] = own[cells[i]] + 1;
}

// With no barrier, the work-items of a group can reuse one copy of the private array.
kernel void sort_three(global uint *cells) {
    uint own[3] = {0, 0, 0}, i = get_global_id(0);
    own[cells[i] % 3] = i + 1;
    cells[i] = own[(i / 2) % 3];
}

kernel void saxpy(global float *y, global const float *x, float a, int n) {
    int i = get_global_id(0);
    if (i < n) {
        y[i] += a * x[i];
    }
}
