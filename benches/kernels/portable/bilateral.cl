// A blur that keeps edges: a neighbour counts less the further away and the more different it is.
kernel void bilateral(global uchar4 *out, global const uchar4 *in, int width, int height,
                      int radius, float by_distance, float by_colour) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= width || at.y >= height)
        return;
    float4 centre = convert_float4(in[at.y * width + at.x]), sum = 0;
    float total = 0;
    for (int dy = -radius; dy <= radius; dy++) {
        for (int dx = -radius; dx <= radius; dx++) {
            int2 near = at + (int2)(dx, dy);
            if (near.x < 0 || near.y < 0 || near.x >= width || near.y >= height)
                continue;
            float4 pixel = convert_float4(in[near.y * width + near.x]), change = pixel - centre;
            float weight =
                exp(-by_distance * (dx * dx + dy * dy) - by_colour * dot(change, change));
            sum += weight * pixel;
            total += weight;
        }
    }
    out[at.y * width + at.x] = convert_uchar4_sat_rte(sum / total);
}
