// What only OpenCL has: local memory, vectors by value and images.

kernel void reverse(global float *x, local float *shared, float2 affine) {
    size_t i = get_local_id(0);
    shared[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = shared[get_local_size(0) - 1 - i] * affine.x + affine.y;
}

kernel void pixel(global float4 *out, read_only image2d_t image, int x, int y) {
    *out = read_imagef(image, (int2)(x, y));
}
