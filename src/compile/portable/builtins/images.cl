// The image functions, in software: addressing and filtering as section 8 of the specification
// defines them. image_formats.cl converts the pixels.
//
// No coordinate or sampler can reach memory outside the image. Where the specification leaves the
// result undefined, a read gives the border colour or an edge pixel, and a write does nothing.

//: sampler_t __translate_sampler_initializer
// clang calls this to make a sampler from a constant. A sampler's pointer holds its `CLK_` bits.
__attribute__((always_inline)) __constant void *__translate_sampler_initializer(int bits) {
    return (__constant void *)(size_t)bits;
}

//: EACH_IMAGE
// Expands `DEFINE(type, rank, is_array, n, ...)` for the types of image that take a sampler. `rank`
// leaves out the layer, and a coordinate has `n` components.
#define EACH_SAMPLED_IMAGE(DEFINE, ...)                                                            \
    DEFINE(image1d_t, 1, false, , __VA_ARGS__)                                                     \
    DEFINE(image1d_array_t, 1, true, 2, __VA_ARGS__)                                               \
    DEFINE(image2d_t, 2, false, 2, __VA_ARGS__)                                                    \
    DEFINE(image2d_array_t, 2, true, 4, __VA_ARGS__) DEFINE(image3d_t, 3, false, 4, __VA_ARGS__)
#define EACH_IMAGE(DEFINE, ...)                                                                    \
    EACH_SAMPLED_IMAGE(DEFINE, __VA_ARGS__) DEFINE(image1d_buffer_t, 1, false, , __VA_ARGS__)
#define EACH_DEPTH_IMAGE(DEFINE, ...)                                                              \
    DEFINE(image2d_depth_t, 2, false, 2, __VA_ARGS__)                                              \
    DEFINE(image2d_array_depth_t, 2, true, 4, __VA_ARGS__)
#if __OPENCL_C_VERSION__ >= 200
#define IF_READ_WRITE(...) __VA_ARGS__
#else
#define IF_READ_WRITE(...)
#endif
// A coordinate as x, y and z, where z is the slice or the layer. Axes that the image lacks are 0.
#define XYZ(rank, is_array, at) at, (__typeof__(at))0, (__typeof__(at))0
#define XYZ2(rank, is_array, at) at.x, rank == 2 ? at.y : 0, is_array ? at.y : 0
#define XYZ4(rank, is_array, at) at.x, at.y, at.z
#define COLOUR_f float4
#define COLOUR_i int4
#define COLOUR_ui uint4

//: __contains
BUILTIN bool __contains(__image image, int rank, bool is_array, int x, int y, int z) {
    return (uint)x < image.width & (rank < 2 | (uint)y < image.height) &
           (rank < 3 & !is_array | (uint)z < image.depth);
}
BUILTIN int __index_of(__image image, int x, int y, int z) {
    return z * image.slice_pitch + y * image.row_pitch + x;
}

//: __fetch_{K:f,i,ui}
BUILTIN COLOUR_$K __fetch_$K(__image image, bool is_inside, int x, int y, int z) {
    if (is_inside) {
        return __load_$K(image, __index_of(image, x, y, z));
    }
    uint order = ORDER_OF(image.format);
    return (COLOUR_$K)(0, 0, 0,
                       order == CLK_R | order == CLK_RG | order == CLK_RGB |
                           order == CLK_LUMINANCE);
}

//: __taps
#define ADDRESS_MODE(sampler) ((sampler) & 0xe)
// Whether a coordinate outside the image reads the border. If not, it is moved into the image.
BUILTIN bool __has_border(uint sampler) {
    return ADDRESS_MODE(sampler) == CLK_ADDRESS_CLAMP |
           ADDRESS_MODE(sampler) == CLK_ADDRESS_NONE & !(sampler & CLK_FILTER_LINEAR);
}
BUILTIN int __to_edge(int i, int size) {
    i = i < size - 1 ? i : size - 1;
    return i > 0 ? i : 0;
}
// Converts a whole number, limited to where every larger or smaller one reads the same pixels.
BUILTIN int __limited(float whole, int size) {
    whole = whole > -2 ? whole : -2;
    return whole < (float)size ? whole : (float)size;
}

// The pixels that a sample reads along one axis, and the weight of the second.
typedef struct {
    int first, second;
    float weight;
} __taps;
BUILTIN __taps __taps_at(int at, int size, uint sampler) {
    return (__taps){__has_border(sampler) ? at : __to_edge(at, size), 0, 0};
}
BUILTIN __taps __taps_at(float at, int size, uint sampler) {
    uint mode = ADDRESS_MODE(sampler);
    if (mode == CLK_ADDRESS_REPEAT) {
        at -= floor(at);
    } else if (mode == CLK_ADDRESS_MIRRORED_REPEAT) {
        at = __builtin_fabsf(at - 2 * rint(0.5f * at));
    }
    at *= sampler & CLK_NORMALIZED_COORDS_TRUE ? (float)size : 1;
    at -= sampler & CLK_FILTER_LINEAR ? 0.5f : 0;
    float whole = floor(at);
    int first = __limited(whole, size), second = first + 1;
    if (mode == CLK_ADDRESS_REPEAT) {
        first = first < 0 ? size - 1 : first < size ? first : 0;
        second = (uint)second < size ? second : 0;
    } else if (!__has_border(sampler)) {
        first = __to_edge(first, size), second = __to_edge(second, size);
    }
    return (__taps){first, second, at - whole};
}
BUILTIN int __layer_at(int at, int layers) { return __to_edge(at, layers); }
BUILTIN int __layer_at(float at, int layers) {
    return __to_edge(__limited(rint(at), layers), layers);
}

//: __sample_{K:f,i,ui}
// The taps are a loop, so that the code of a read holds one `__fetch_$K` whatever the sampler. For
// a constant nearest sampler the loop folds away.
#define SAMPLE(T)                                                                                  \
    BUILTIN COLOUR_$K __sample_$K(__image image, uint sampler, int rank, bool is_array, T x, T y,  \
                                  T z) {                                                           \
        bool can_filter = (T)0.5f != 0 && ((COLOUR_$K)0.5f).x != 0;                                \
        sampler &= can_filter ? ~0 : ~CLK_FILTER_LINEAR;                                           \
        __taps none = {0, 0, 0}, u = __taps_at(x, image.width, sampler);                           \
        __taps v = rank > 1 ? __taps_at(y, image.height, sampler) : none;                          \
        __taps w = rank > 2 ? __taps_at(z, image.depth, sampler) : none;                           \
        w.first = is_array ? __layer_at(z, image.depth) : w.first;                                 \
        int count = sampler & CLK_FILTER_LINEAR ? 1 << rank : 1, tap = 0;                          \
        COLOUR_$K sum = -(COLOUR_$K)0;                                                             \
        _Pragma("nounroll") do {                                                                   \
            int i = tap & 1 ? u.second : u.first, j = rank > 1 && tap & 2 ? v.second : v.first;    \
            int k = rank > 2 && tap & 4 ? w.second : w.first;                                      \
            bool is_inside = !__has_border(sampler) | __contains(image, rank, false, i, j, k);     \
            COLOUR_$K colour = __fetch_$K(image, is_inside, i, j, k);                              \
            if (count > 1) {                                                                       \
                float weight = tap & 1 ? u.weight : 1 - u.weight;                                  \
                weight *= rank < 2 ? 1 : tap & 2 ? v.weight : 1 - v.weight;                        \
                weight *= rank < 3 ? 1 : tap & 4 ? w.weight : 1 - w.weight;                        \
                colour = sum + colour * (COLOUR_$K)weight;                                         \
            }                                                                                      \
            sum = colour;                                                                          \
        }                                                                                          \
        while (++tap < count)                                                                      \
            ;                                                                                      \
        return sum;                                                                                \
    }
SAMPLE(int)
SAMPLE(float)
#undef SAMPLE

//: __read_{K:f,i,ui}
BUILTIN COLOUR_$K __read_$K(__image image, int rank, bool is_array, int x, int y, int z) {
    return __fetch_$K(image, __contains(image, rank, is_array, x, y, z), x, y, z);
}

//: __write_{K:f,i,ui}
BUILTIN void __write_$K(__image image, int rank, bool is_array, int x, int y, int z,
                        COLOUR_$K colour) {
    if (__contains(image, rank, is_array, x, y, z)) {
        __store_$K(image, __index_of(image, x, y, z), colour);
    }
}

//: READS
// Each defines `NAME`, which returns `R`, as `CONVERT` of what `SAMPLE` or `READ` returns.
#define SAMPLED_READ(I, rank, is_array, C, XYZ, NAME, SAMPLE, R, CONVERT)                          \
    BUILTIN R NAME(__read_only I image, sampler_t sampler, C at) {                                 \
        return CONVERT(SAMPLE(DESCRIBE(image), BITS_AS(size_t, sampler), rank, is_array,           \
                              XYZ(rank, is_array, at)));                                           \
    }
#define SAMPLED_READS(I, rank, is_array, n, ...)                                                   \
    SAMPLED_READ(I, rank, is_array, int##n, XYZ##n, __VA_ARGS__)                                   \
    SAMPLED_READ(I, rank, is_array, float##n, XYZ##n, __VA_ARGS__)
#define READ_AS(I, rank, is_array, n, NAME, READ, R, CONVERT)                                      \
    BUILTIN R NAME(I image, int##n at) {                                                           \
        return CONVERT(READ(DESCRIBE(image), rank, is_array, XYZ##n(rank, is_array, at)));         \
    }
#define READS(I, ...)                                                                              \
    READ_AS(__read_only I, __VA_ARGS__) IF_READ_WRITE(READ_AS(__read_write I, __VA_ARGS__))

//: WRITES
#define WRITE_AS(I, rank, is_array, n, NAME, WRITE, T, CONVERT)                                    \
    BUILTIN void NAME(I image, int##n at, T colour) {                                              \
        WRITE(DESCRIBE(image), rank, is_array, XYZ##n(rank, is_array, at), CONVERT(colour));       \
    }
#define WRITES(I, ...)                                                                             \
    WRITE_AS(__write_only I, __VA_ARGS__) IF_READ_WRITE(WRITE_AS(__read_write I, __VA_ARGS__))

//: read_image{K:f,i,ui}
EACH_SAMPLED_IMAGE(SAMPLED_READS, read_image$K, __sample_$K, COLOUR_$K, )
EACH_IMAGE(READS, read_image$K, __read_$K, COLOUR_$K, )

//: read_imagef
#define RED(colour) colour.x
EACH_DEPTH_IMAGE(SAMPLED_READS, read_imagef, __sample_f, float, RED)
EACH_DEPTH_IMAGE(READS, read_imagef, __read_f, float, RED)

//: read_imageh
#define TO_HALF4(colour) __builtin_convertvector(colour, half4)
EACH_SAMPLED_IMAGE(SAMPLED_READS, read_imageh, __sample_f, half4, TO_HALF4)
EACH_IMAGE(READS, read_imageh, __read_f, half4, TO_HALF4)

//: write_image{K:f,i,ui}
EACH_IMAGE(WRITES, write_image$K, __write_$K, COLOUR_$K, )

//: write_imagef
EACH_DEPTH_IMAGE(WRITES, write_imagef, __write_f, float, (float4))

//: write_imageh
#define TO_FLOAT4(colour) __builtin_convertvector(colour, float4)
EACH_IMAGE(WRITES, write_imageh, __write_f, half4, TO_FLOAT4)

//: QUERY QUERY_ALL QUERY_2D
#define QUERY_AS(I, R, NAME, value)                                                                \
    BUILTIN R NAME(I handle) {                                                                     \
        __image image = DESCRIBE(handle);                                                          \
        return value;                                                                              \
    }
#define QUERY(I, ...)                                                                              \
    QUERY_AS(__read_only I, __VA_ARGS__)                                                           \
    QUERY_AS(__write_only I, __VA_ARGS__) IF_READ_WRITE(QUERY_AS(__read_write I, __VA_ARGS__))
#define QUERY_ONE(I, rank, is_array, n, ...) QUERY(I, __VA_ARGS__)
#define QUERY_ALL(...) EACH_IMAGE(QUERY_ONE, __VA_ARGS__) EACH_DEPTH_IMAGE(QUERY_ONE, __VA_ARGS__)
#define QUERY_2D(...)                                                                              \
    QUERY(image2d_t, __VA_ARGS__)                                                                  \
    QUERY(image2d_array_t, __VA_ARGS__) EACH_DEPTH_IMAGE(QUERY_ONE, __VA_ARGS__)

//: get_image_width
QUERY_ALL(int, get_image_width, image.width)

//: get_image_height
QUERY_2D(int, get_image_height, image.height)
QUERY(image3d_t, int, get_image_height, image.height)

//: get_image_depth
QUERY(image3d_t, int, get_image_depth, image.depth)

//: get_image_dim
QUERY_2D(int2, get_image_dim, ((int2)(image.width, image.height)))
QUERY(image3d_t, int4, get_image_dim, ((int4)(image.width, image.height, image.depth, 0)))

//: get_image_array_size
QUERY(image1d_array_t, size_t, get_image_array_size, image.depth)
QUERY(image2d_array_t, size_t, get_image_array_size, image.depth)
QUERY(image2d_array_depth_t, size_t, get_image_array_size, image.depth)

//: get_image_channel_order
QUERY_ALL(int, get_image_channel_order, ORDER_OF(image.format))

//: get_image_channel_data_type
QUERY_ALL(int, get_image_channel_data_type, TYPE_OF(image.format))
