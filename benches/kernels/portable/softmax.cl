// Gives each work-item the sum, or the largest, of the group's values. A group has any size.
float combine(local float *shared, float value, bool largest) {
    int me = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[me] = value;
    for (int left = get_local_size(0); left > 1; left = (left + 1) / 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int other = me + (left + 1) / 2;
        if (other < left)
            shared[me] = largest ? fmax(shared[me], shared[other]) : shared[me] + shared[other];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared[0];
}

// A group for each row.
kernel void softmax(global float *out, global const float *in, int width, local float *shared) {
    in += get_group_id(0) * width;
    out += get_group_id(0) * width;
    float top = -INFINITY, sum = 0;
    for (int i = get_local_id(0); i < width; i += get_local_size(0))
        top = fmax(top, in[i]);
    top = combine(shared, top, true);
    for (int i = get_local_id(0); i < width; i += get_local_size(0))
        sum += out[i] = exp(in[i] - top);
    sum = combine(shared, sum, false);
    for (int i = get_local_id(0); i < width; i += get_local_size(0))
        out[i] /= sum;
}
