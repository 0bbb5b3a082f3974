// Reads, writes and queries each type of image. A coordinate is always passed as a float4.
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

#define ID get_global_id(0)

// Reads with a float coordinate, then with an integer one, and then with no sampler.
#define READ(kind, n, axes, height, depth)                                                         \
    kernel void read_##kind(global float4 *out, global int *facts, image##kind##_t image,          \
                            sampler_t sampler, global float4 *at) {                                \
        int##n whole = convert_int4_sat_rtn(at[ID]).axes;                                          \
        out[3 * ID] = read_imagef(image, sampler, at[ID].axes);                                    \
        out[3 * ID + 1] = read_imagef(image, sampler, whole);                                      \
        out[3 * ID + 2] = read_imagef(image, whole);                                               \
        if (ID == 0) {                                                                             \
            vstore3((int3)(get_image_width(image), height, depth), 0, facts);                      \
        }                                                                                          \
    }
READ(1d, , x, 1, 1)
READ(1d_array, 2, xy, 1, get_image_array_size(image))
READ(2d, 2, xy, get_image_height(image), 1)
READ(2d_array, 4, xyzw, get_image_dim(image).y, get_image_array_size(image))
READ(3d, 4, xyzw, get_image_dim(image).y, get_image_depth(image))

kernel void write_each(write_only image1d_t line, write_only image1d_buffer_t run,
                       write_only image1d_array_t lines, write_only image2d_t plane,
                       write_only image2d_array_t planes, write_only image3d_t volume,
                       global int4 *at) {
    uint4 colour = ID + 1;
    int4 p = at[ID];
    if (p.y == 0 && p.z == 0) {
        write_imageui(line, p.x, colour);
        write_imageui(run, p.x, colour);
    }
    if (p.y == 0) {
        write_imageui(lines, p.xz, colour);
    }
    if (p.z == 0) {
        write_imageui(plane, p.xy, colour);
    }
    write_imageui(planes, p, colour);
    write_imageui(volume, p, colour);
}

// `suffix` selects the functions for floats (0), signed integers (1) or unsigned integers (2).
kernel void convert(global uint4 *read, global int *format, image2d_t from, write_only image2d_t to,
                    global uint4 *written, int suffix) {
    const sampler_t border = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    int2 at = (int2)(ID, 0);
    if (suffix == 0) {
        read[ID] = as_uint4(read_imagef(from, border, at));
        write_imagef(to, at, as_float4(written[ID]));
    } else if (suffix == 1) {
        read[ID] = as_uint4(read_imagei(from, border, at));
        write_imagei(to, at, as_int4(written[ID]));
    } else {
        read[ID] = read_imageui(from, border, at);
        write_imageui(to, at, written[ID]);
    }
    if (ID == 0) {
        vstore2((int2)(get_image_channel_order(from), get_image_channel_data_type(to)), 0, format);
    }
}

constant sampler_t tiled = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
typedef image2d_t picture;

float4 sample(picture image, sampler_t sampler, float2 at) {
    return read_imagef(image, sampler, at);
}

// Work-items take different images and samplers.
kernel void choose(global float4 *out, picture even, picture odd, sampler_t sampler,
                   global float4 *at) {
    out[ID] = ID % 2 ? sample(odd, sampler, at[ID].xy) : sample(even, tiled, at[ID].xy);
}

#if __OPENCL_C_VERSION__ >= 200 && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void add_in_place(read_write image2d_t sums, image1d_buffer_t halves,
                         read_write image2d_depth_t depths) {
    int2 at = (int2)(ID, 0);
    write_imageh(sums, at, read_imageh(sums, at) + read_imageh(halves, at.x));
    write_imagef(depths, at, read_imagef(depths, at) / 2);
}
#endif
