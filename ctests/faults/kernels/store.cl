__kernel void store(__global int *out, int value) { *out = value; }
