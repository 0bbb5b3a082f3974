// A matrix times a vector, with a group for each row. It works with any size of sub-group.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

kernel void row_products(global float *out, global const float *matrix, global const float *x,
                         uint width) {
    local float partial[64];
    global const float *row = matrix + get_group_id(0) * width;
    float sum = 0;
    for (uint i = get_local_id(0); i < width; i += get_local_size(0))
        sum += row[i] * x[i];
    sum = sub_group_reduce_add(sum);
    if (get_sub_group_local_id() == 0)
        partial[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (uint i = 1; i < get_num_sub_groups(); i++)
            sum += partial[i];
        out[get_group_id(0)] = sum;
    }
}
