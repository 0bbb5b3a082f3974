kernel void axpy(global float *out, global const float *x, global const float *y, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = 1.5f * x[i] + y[i];
}
