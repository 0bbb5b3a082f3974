// Computes the gravitational pull on each body. A body's `xyz` is its position and `w` its mass.
kernel void gravity(global float4 *out, global const float4 *bodies, int n) {
    float3 here = bodies[get_global_id(0)].xyz, pull = 0;
    for (int i = 0; i < n; i++) {
        float3 offset = bodies[i].xyz - here;
        float nearness = rsqrt(dot(offset, offset) + 0.01f);
        pull += offset * (bodies[i].w * nearness * nearness * nearness);
    }
    out[get_global_id(0)] = (float4)(pull / n, 0);
}
