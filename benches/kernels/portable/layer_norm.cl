// Gives each row a mean of 0 and a variance of 1, and applies a gain. A group takes a row.
kernel void layer_norm(global float4 *out, global const float4 *in, global const float4 *gain,
                       int quads, local float2 *moments) {
    const size_t me = get_local_id(0), size = get_local_size(0), row = get_group_id(0) * quads;
    float2 own = 0;
    for (size_t i = me; i < quads; i += size) {
        float4 x = in[row + i];
        own += (float2)(x.x + x.y + x.z + x.w, dot(x, x));
    }
    moments[me] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t step = size / 2; step > 0; step /= 2) {
        if (me < step)
            moments[me] += moments[me + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const float2 means = moments[0] / (4 * quads);
    const float scale = rsqrt(means.y - means.x * means.x + 1e-5f);
    for (size_t i = me; i < quads; i += size)
        out[row + i] = (in[row + i] - means.x) * scale * gain[i];
}
