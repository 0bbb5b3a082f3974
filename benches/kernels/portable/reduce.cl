// Sums each group's part of `in`, by halving. The group size is a power of two, up to 256.
kernel void reduce(global float *sums, global const float *in, int n) {
    local float partial[256];
    int i = get_global_id(0), me = get_local_id(0);
    partial[me] = i < n ? in[i] : 0;
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step)
            partial[me] += partial[me + step];
    }
    if (me == 0)
        sums[get_group_id(0)] = partial[0];
}
