// The gravitational pull on each body. A body's `xyz` is its position and `w` its mass.
#define SOFTENING 0.01f

float4 add_pull(float4 pull, float4 here, float4 other) {
    float4 offset = other - here;
    float squared = offset.x * offset.x + offset.y * offset.y + offset.z * offset.z;
    float nearness = rsqrt(squared + SOFTENING);
    pull.xyz += offset.xyz * (other.w * nearness * nearness * nearness);
    return pull;
}

kernel void gravity(global float4 *out, global const float4 *bodies, int n) {
    int i = get_global_id(0);
    if (i >= n)
        return;
    float4 here = bodies[i], pull = 0;
    for (int j = 0; j < n; j++)
        pull = add_pull(pull, here, bodies[j]);
    out[i] = pull / n;
}

// The group stages the bodies in local memory. `n` is a multiple of the group's size.
kernel void tiled_gravity(global float4 *out, global const float4 *bodies, uint n,
                          local float4 *tile) {
    uint me = get_local_id(0), size = get_local_size(0);
    float4 here = bodies[get_global_id(0)], pull = 0;
    for (uint first = 0; first < n; first += size) {
        tile[me] = bodies[first + me];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint j = 0; j < size; j++)
            pull = add_pull(pull, here, tile[j]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = pull / n;
}
