kernel void gelu(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    float x = 8 * in[i] - 4;
    out[i] = 0.5f * x * (1 + tanh(0.79788456f * (x + 0.044715f * x * x * x)));
}
