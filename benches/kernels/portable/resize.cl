// Scales an image, with the sampler's bilinear filter.
constant sampler_t BILINEAR =
    CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

kernel void resize(global float4 *out, read_only image2d_t in, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < width && y < height) {
        float2 at = ((float2)(x, y) + 0.5f) / (float2)(width, height);
        out[y * width + x] = read_imagef(in, BILINEAR, at);
    }
}
