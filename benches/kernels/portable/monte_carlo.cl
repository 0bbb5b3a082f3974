// Counts how many of each work-item's random points fall inside the unit circle.
float uniform(uint *state) {
    *state ^= *state << 13;
    *state ^= *state >> 17;
    *state ^= *state << 5;
    return (*state >> 8) * 0x1p-24f;
}

kernel void monte_carlo(global uint *counts, global const uint *seeds, uint points) {
    uint state = seeds[get_global_id(0)], inside = 0;
    for (uint i = 0; i < points; i++) {
        float x = uniform(&state);
        float y = uniform(&state);
        if (x * x + y * y < 1)
            inside++;
    }
    counts[get_global_id(0)] = inside;
}
