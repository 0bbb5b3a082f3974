// Stores the result of each call in a row of `out`. The test defines T, and two lists of `PUT`s:
// EVERY_ITEM, which all work-items run, and SOME_ITEMS, which only the chosen ones run.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define PUT(value) out[row++ * count + i] = (value);
#define WIDE(ballot) as_ulong2(ballot).x

kernel REQUIRED void calls(global T *out, global uint *size, global const T *in,
                           global const uchar *is_chosen) {
    size_t width = get_global_size(0), height = get_global_size(1);
    size_t count = width * height * get_global_size(2), row = 0;
    size_t i = (get_global_id(2) * height + get_global_id(1)) * width + get_global_id(0);
    uint lane = get_sub_group_local_id(), most = get_max_sub_group_size();
    T x = in[i];
    int p = x > 0 ? -2 : 0;
    *size = most;
    EVERY_ITEM
    if (is_chosen[i]) {
        SOME_ITEMS
    }
}
