// Counts bytes: first within each group, in local memory, and then into the global counts.
kernel void histogram(global uint *counts, global const uchar *bytes, int n) {
    local uint ours[256];
    for (int bin = get_local_id(0); bin < 256; bin += get_local_size(0))
        ours[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&ours[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = get_local_id(0); bin < 256; bin += get_local_size(0))
        atomic_add(&counts[bin], ours[bin]);
}
