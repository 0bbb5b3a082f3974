// Reverses each group's vectors, and the lanes within them, through local memory.

__constant int weights[2] = {1, 3};

__kernel void reverse(__global int4 *out, __global const uchar4 *in, __global const int *bias) {
    __local uchar4 tile[64];
    int t = __nvvm_read_ptx_sreg_tid_x(), first = __nvvm_read_ptx_sreg_ctaid_x() * 64;
    tile[t] = in[first + t].wzyx;
    __syncthreads();
    out[first + t] = __builtin_convertvector(tile[63 - t], int4) + *bias * weights[t % 2];
}
