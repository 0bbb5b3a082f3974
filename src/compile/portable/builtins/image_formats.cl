// How an image's pixels are stored: its descriptor, and the conversions between a pixel's bytes and
// its four components (section 8.3 of the specification).
//
// The most common formats are converted inline. The format is the same for all work-items, so the
// choice is a scalar branch. The other formats share one function for reading and one for writing.

//: __image __describe
// The unpacked form of `ImageShape::descriptor`. Pitches count pixels, and every pixel's index fits
// in an `int`. The layers of an array are its `depth`.
typedef struct {
    __global uchar *pixels;
    int width, height, depth, row_pitch, slice_pitch;
    uint format;
} __image;
#define FORMAT(order, type) ((order) << 16 | (type))
#define ORDER_OF(format) ((format) >> 16)
#define TYPE_OF(format) ((format) & 0xffff)

// images.rs replaces this placeholder.
ulong __tgrt_image_word(size_t handle, int index) __attribute__((const));
BUILTIN __image __describe(size_t handle) {
    ulong plane = __tgrt_image_word(handle, 1), kind = __tgrt_image_word(handle, 2);
    ulong pitches = __tgrt_image_word(handle, 3);
    __image image;
    image.pixels = (__global uchar *)(size_t)__tgrt_image_word(handle, 0);
    image.width = plane, image.height = plane >> 32;
    image.depth = kind, image.format = kind >> 32;
    image.row_pitch = pitches, image.slice_pitch = pitches >> 32;
    return image;
}
#define DESCRIBE(image) __describe(BITS_AS(size_t, image))

//: __channel_map
// One hexadecimal digit for each of red, green, blue and alpha, from the right: the channel that
// holds the component, or 4 for a constant 0, or 5 for a constant 1.
BUILTIN uint __channel_map(uint order) {
    switch (order) {
    case CLK_A:
        return 0x0444;
    case CLK_RG:
        return 0x5410;
    case CLK_RA:
        return 0x1440;
    case CLK_RGB:
        return 0x5012;
    case CLK_RGBA:
    case CLK_sRGBA:
        return 0x3210;
    case CLK_BGRA:
    case CLK_sBGRA:
        return 0x3012;
    case CLK_ARGB:
        return 0x0321;
    case CLK_INTENSITY:
        return 0x0000;
    case CLK_LUMINANCE:
        return 0x5000;
    default:
        return 0x5440;
    }
}
BUILTIN int __channel_count(uint map) {
    int last = 0;
    _Pragma("unroll") for (int i = 0; i < 4; i++) {
        int channel = map >> 4 * i & 7;
        last = channel < 4 && channel > last ? channel : last;
    }
    return last + 1;
}
// The bytes of a channel, or of a whole packed pixel.
BUILTIN int __channel_size(uint type) {
    switch (type) {
    case CLK_SNORM_INT8:
    case CLK_UNORM_INT8:
    case CLK_SIGNED_INT8:
    case CLK_UNSIGNED_INT8:
        return 1;
    case CLK_UNORM_INT_101010:
    case CLK_SIGNED_INT32:
    case CLK_UNSIGNED_INT32:
    case CLK_FLOAT:
        return 4;
    default:
        return 2;
    }
}
// The bits of channel `i`, counted from the lowest, of a packed pixel.
BUILTIN int __packed_bits(uint type, int i) {
    return type == CLK_UNORM_INT_101010 ? 10 : 5 + (type == CLK_UNORM_SHORT_565 & i == 1);
}
BUILTIN int __packed_start(uint type, int i) {
    return (i > 0) * __packed_bits(type, 0) + (i > 1) * __packed_bits(type, 1);
}
#define IS_SRGB(order) (order == CLK_sRGBA || order == CLK_sBGRA)
#define IS_SNORM(type) (type == CLK_SNORM_INT8 || type == CLK_SNORM_INT16)
#define IS_INT(type) (type >= CLK_SIGNED_INT8 && type <= CLK_SIGNED_INT32)
#define IS_UINT(type) (type >= CLK_UNSIGNED_INT8 && type <= CLK_UNSIGNED_INT32)
// The `n`th root of a normal number, by Newton's method. Using `pow` for sRGB would lengthen every
// compile that reads or writes an image.
BUILTIN float __root(float x, int n) {
    float root = as_float((as_int(x) - as_int(1.0f)) / n + as_int(1.0f));
    _Pragma("nounroll") for (int round = 0; round < 5; round++) {
        float power = root;
        _Pragma("unroll") for (int i = 2; i < n; i++) { power *= root; }
        root += (x / power - root) / n;
    }
    return root;
}

//: __load_any
// Returns the bits of four floats, or of four integers if the channels are not normalised.
static __attribute__((noinline)) uint4 __load_any(__global uchar *pixels, int index, uint format) {
    uint order = ORDER_OF(format), type = TYPE_OF(format), map = __channel_map(order);
    bool is_packed = order == CLK_RGB;
    int size = __channel_size(type), count = is_packed ? 1 : __channel_count(map);
    uint4 components = 0;
    _Pragma("nounroll") for (int i = 0; i < 4; i++) {
        int channel = map >> 4 * i & 7, width = 8 * size;
        uint bits = channel == 4 ? 0 : IS_INT(type) || IS_UINT(type) ? 1 : as_uint(1.0f);
        if (channel < 4) {
            __global uchar *at = pixels + ((size_t)index * count + channel * !is_packed) * size;
            bits = size == 1 ? *at : size == 2 ? *(__global ushort *)at : *(__global uint *)at;
            if (is_packed) {
                width = __packed_bits(type, channel);
                bits = bits >> __packed_start(type, channel) & (1 << width) - 1;
            }
            int extended = (int)(bits << 32 - width) >> 32 - width;
            if (type == CLK_HALF_FLOAT) {
                bits = as_uint(__from_half(bits));
            } else if (IS_INT(type)) {
                bits = extended;
            } else if (IS_SNORM(type)) {
                float x = extended / (float)((1 << width - 1) - 1);
                bits = as_uint(x < -1 ? -1 : x);
            } else if (!IS_UINT(type) && type != CLK_FLOAT) {
                float x = bits / (float)((1 << width) - 1);
                if (IS_SRGB(order) && i < 3) {
                    float base = (x + 0.055f) / 1.055f, square = base * base;
                    x = x <= 0.04045f ? x / 12.92f : x == 1 ? 1 : square * __root(square, 5);
                }
                bits = as_uint(x);
            }
        }
        components = (uint4)(components.yzw, bits);
    }
    return components;
}

//: __quantise
// Rounds `x * highest` to nearest even, and saturates it. NaN gives 0.
BUILTIN int __quantise(float x, float lowest, float highest) {
    x *= highest;
    x = x > lowest ? x : lowest == 0 || x != x ? 0 : lowest;
    return as_int((x < highest ? x : highest) + 0x1.8p23f) - as_int(0x1.8p23f);
}

//: __store_any
// `components` has the bits of four floats, or of four integers if the channels are not normalised.
static __attribute__((noinline)) void __store_any(__global uchar *pixels, int index, uint format,
                                                  uint4 components) {
    uint order = ORDER_OF(format), type = TYPE_OF(format), map = __channel_map(order), packed = 0;
    bool is_packed = order == CLK_RGB;
    int size = __channel_size(type), count = is_packed ? 1 : __channel_count(map);
    // Red comes last, because it is the component that INTENSITY and LUMINANCE keep.
    _Pragma("nounroll") for (int i = 3; i >= 0; i--) {
        int channel = map >> 4 * i & 7;
        uint bits = components.w;
        components = components.wxyz;
        if (channel >= 4) {
            continue;
        }
        int width = is_packed ? __packed_bits(type, channel) : 8 * size;
        uint highest = ~0u >> 32 - width;
        int limit = highest / 2;
        float x = as_float(bits);
        if (type == CLK_HALF_FLOAT) {
            bits = __to_half(x);
        } else if (IS_INT(type)) {
            bits = (int)bits > limit ? limit : (int)bits < ~limit ? ~limit : bits;
        } else if (IS_UINT(type)) {
            bits = bits < highest ? bits : highest;
        } else if (type != CLK_FLOAT) {
            if (IS_SRGB(order) && i < 3) {
                x = x > 1 ? 1 : x;
                x = x > 0.0031308f ? 1.055f * __root(x * x * x * x * x, 12) - 0.055f : 12.92f * x;
            }
            bits = __quantise(x, IS_SNORM(type) ? ~limit : 0, IS_SNORM(type) ? limit : highest);
        }
        if (is_packed) {
            packed |= bits << __packed_start(type, channel);
            bits = packed, channel = 0;
        }
        __global uchar *at = pixels + ((size_t)index * count + channel) * size;
        if (size == 1) {
            *at = bits;
        } else if (size == 2) {
            *(__global ushort *)at = bits;
        } else {
            *(__global uint *)at = bits;
        }
    }
}

//: PIXEL
#define PIXEL(T) ((__global T *)image.pixels)[index]
// The position of red in a 32-bit pixel. Blue is at the other of 0 and 16.
#define RED_SHIFT (ORDER_OF(image.format) == CLK_BGRA ? 16 : 0)

//: __load_f
BUILTIN float4 __load_f(__image image, int index) {
    switch (image.format) {
    case FORMAT(CLK_RGBA, CLK_UNORM_INT8):
    case FORMAT(CLK_BGRA, CLK_UNORM_INT8): {
        uint bits = PIXEL(uint);
        int red = bits >> RED_SHIFT & 255, blue = bits >> 16 - RED_SHIFT & 255;
        return (float4)(red, (int)(bits >> 8 & 255), blue, (int)(bits >> 24)) * (1.0f / 255);
    }
    case FORMAT(CLK_RGBA, CLK_FLOAT):
        return PIXEL(float4);
    case FORMAT(CLK_RGBA, CLK_HALF_FLOAT): {
        ushort4 bits = PIXEL(ushort4);
        LANES(4, float, __from_half(bits[i]))
    }
    case FORMAT(CLK_R, CLK_FLOAT):
        return (float4)(PIXEL(float), 0, 0, 1);
    default:
        return as_float4(__load_any(image.pixels, index, image.format));
    }
}

//: __load_ui
BUILTIN uint4 __load_ui(__image image, int index) {
    switch (image.format) {
    case FORMAT(CLK_RGBA, CLK_UNSIGNED_INT8): {
        uint bits = PIXEL(uint);
        return (uint4)(bits & 255, bits >> 8 & 255, bits >> 16 & 255, bits >> 24);
    }
    case FORMAT(CLK_RGBA, CLK_UNSIGNED_INT32):
        return PIXEL(uint4);
    case FORMAT(CLK_R, CLK_UNSIGNED_INT32):
        return (uint4)(PIXEL(uint), 0, 0, 1);
    default:
        return __load_any(image.pixels, index, image.format);
    }
}

//: __load_i
BUILTIN int4 __load_i(__image image, int index) {
    switch (image.format) {
    case FORMAT(CLK_RGBA, CLK_SIGNED_INT32):
        return PIXEL(int4);
    case FORMAT(CLK_R, CLK_SIGNED_INT32):
        return (int4)(PIXEL(int), 0, 0, 1);
    default:
        return as_int4(__load_any(image.pixels, index, image.format));
    }
}

//: __store_f
BUILTIN void __store_f(__image image, int index, float4 colour) {
#define BYTE(i) (uint) __quantise(colour[i], 0, 255)
    switch (image.format) {
    case FORMAT(CLK_RGBA, CLK_UNORM_INT8):
    case FORMAT(CLK_BGRA, CLK_UNORM_INT8):
        PIXEL(uint) =
            BYTE(0) << RED_SHIFT | BYTE(1) << 8 | BYTE(2) << 16 - RED_SHIFT | BYTE(3) << 24;
        break;
    case FORMAT(CLK_RGBA, CLK_FLOAT):
        PIXEL(float4) = colour;
        break;
    case FORMAT(CLK_RGBA, CLK_HALF_FLOAT):
        PIXEL(ushort4) = (ushort4)(__to_half(colour.x), __to_half(colour.y), __to_half(colour.z),
                                   __to_half(colour.w));
        break;
    case FORMAT(CLK_R, CLK_FLOAT):
        PIXEL(float) = colour.x;
        break;
    default:
        __store_any(image.pixels, index, image.format, as_uint4(colour));
    }
}

//: __store_ui
BUILTIN void __store_ui(__image image, int index, uint4 colour) {
#define SATURATED(i) (colour[i] < 255 ? colour[i] : 255)
    switch (image.format) {
    case FORMAT(CLK_RGBA, CLK_UNSIGNED_INT8):
        PIXEL(uint) = SATURATED(0) | SATURATED(1) << 8 | SATURATED(2) << 16 | SATURATED(3) << 24;
        break;
    case FORMAT(CLK_RGBA, CLK_UNSIGNED_INT32):
        PIXEL(uint4) = colour;
        break;
    case FORMAT(CLK_R, CLK_UNSIGNED_INT32):
        PIXEL(uint) = colour.x;
        break;
    default:
        __store_any(image.pixels, index, image.format, colour);
    }
}

//: __store_i
BUILTIN void __store_i(__image image, int index, int4 colour) {
    switch (image.format) {
    case FORMAT(CLK_RGBA, CLK_SIGNED_INT32):
        PIXEL(int4) = colour;
        break;
    case FORMAT(CLK_R, CLK_SIGNED_INT32):
        PIXEL(int) = colour.x;
        break;
    default:
        __store_any(image.pixels, index, image.format, as_uint4(colour));
    }
}
