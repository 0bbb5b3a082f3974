// Features that only OpenCL C has: local arguments, vectors by value, required sizes and images.

__kernel void reverse_groups(__global uint *cells, __local uint *spare) {
    spare[get_local_id(0)] = cells[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    cells[get_global_id(0)] = spare[get_local_size(0) - 1 - get_local_id(0)];
}

__kernel void store_vector(__global float *out, float4 value, __constant float *scale) {
    vstore4(value * scale[0], 0, out);
}

__attribute__((reqd_work_group_size(8, 1, 1))) __kernel void in_eights(__global uint *sizes) {
    sizes[get_global_id(0)] = get_local_size(0);
}

#ifdef __IMAGE_SUPPORT__
__constant sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

__kernel void mirror_and_double(__write_only image2d_t to, __read_only image2d_t from) {
    int x = get_global_id(0), y = get_global_id(1);
    write_imagef(to, (int2)(get_image_width(to) - 1 - x, y),
                 2 * read_imagef(from, exact, (int2)(x, y)));
}

__kernel void read_layer(__global uint *red, __read_only image2d_array_t from, sampler_t sampler) {
    int x = get_global_id(0);
    red[x] = read_imageui(from, sampler, (int4)(x, 0, 1, 0)).x;
}
#endif
