__attribute__((reqd_work_group_size(8, 1, 1))) kernel void copy(global int *to,
                                                                constant int *from) {
    to[get_global_id(0)] = from[get_global_id(0)];
}

__kernel void store_twice(__global int *first, __global int *second) {
    first[0] = 1;
    second[1] = 2;
}
