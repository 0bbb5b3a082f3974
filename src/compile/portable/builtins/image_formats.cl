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

//: __layout __layout_of
// Where a pixel's channels are. A channel never spans two of the pixel's 32-bit words.
typedef struct {
    // The bytes of the pixel and of one channel. A packed pixel counts as one channel.
    int size, channel_size;
    // Each channel's first bit in its word, and its largest value if unsigned.
    uint4 start, highest;
} __layout;
BUILTIN __layout __layout_of(uint order, uint type) {
    switch (type) {
    case CLK_UNORM_SHORT_565:
        return (__layout){2, 2, (uint4)(11, 5, 0, 0), (uint4)(31, 63, 31, 1)};
    case CLK_UNORM_SHORT_555:
        return (__layout){2, 2, (uint4)(10, 5, 0, 0), (uint4)31};
    case CLK_UNORM_INT_101010:
        return (__layout){4, 4, (uint4)(20, 10, 0, 0), (uint4)1023};
    }
#define IS_AMONG(code, first, set) ((set) >> (code) - (first) & 1)
#define TYPE_BIT(name) (1 << CLK_##name - CLK_SNORM_INT8)
#define ORDER_BIT(name) (1 << CLK_##name - CLK_R)
    uint bytes = TYPE_BIT(SNORM_INT8) | TYPE_BIT(UNORM_INT8) | TYPE_BIT(SIGNED_INT8) |
                 TYPE_BIT(UNSIGNED_INT8);
    uint words = TYPE_BIT(SIGNED_INT32) | TYPE_BIT(UNSIGNED_INT32) | TYPE_BIT(FLOAT);
    uint fours =
        ORDER_BIT(RGBA) | ORDER_BIT(BGRA) | ORDER_BIT(ARGB) | ORDER_BIT(sRGBA) | ORDER_BIT(sBGRA);
    int size = IS_AMONG(type, CLK_SNORM_INT8, bytes)   ? 1
               : IS_AMONG(type, CLK_SNORM_INT8, words) ? 4
                                                       : 2;
    int count = IS_AMONG(order, CLK_R, fours) ? 4 : order == CLK_RG || order == CLK_RA ? 2 : 1;
    return (__layout){count * size, size, (uint4)(0, 8, 16, 24) * size % 32,
                      (uint4)(~0u >> 32 - 8 * size)};
}
#define IS_SRGB(order) (order == CLK_sRGBA || order == CLK_sBGRA)
#define IS_SNORM(type) (type == CLK_SNORM_INT8 || type == CLK_SNORM_INT16)
#define IS_INT(type) (type >= CLK_SIGNED_INT8 && type <= CLK_SIGNED_INT32)
#define IS_UINT(type) (type >= CLK_UNSIGNED_INT8 && type <= CLK_UNSIGNED_INT32)
#define TO_FLOATS(x) __builtin_convertvector(as_int4(x), float4)
// The `n`th root of normal numbers, by Newton's method. Using `pow` for sRGB would lengthen every
// compile that reads or writes an image.
BUILTIN float4 __root(float4 x, int n) {
    float4 root = as_float4((as_int4(x) - as_int(1.0f)) / n + as_int(1.0f));
    _Pragma("nounroll") for (int round = 0; round < 5; round++) {
        float4 power = root;
        _Pragma("unroll") for (int i = 2; i < n; i++) { power *= root; }
        root += (x / power - root) * (1.0f / n);
    }
    return root;
}

//: __load_any
// Returns the bits of four floats, or of four integers if the channels are not normalised.
static __attribute__((noinline, cold)) uint4 __load_any(__global uchar *pixels, int index,
                                                        uint format) {
    uint order = ORDER_OF(format), type = TYPE_OF(format);
    __layout layout = __layout_of(order, type);
    __global uchar *at = pixels + (size_t)index * layout.size;
    uint4 bits;
    if (layout.size == 16) {
        bits = *(__global uint4 *)at;
    } else if (layout.size == 8) {
        uint2 words = *(__global uint2 *)at;
        bits = layout.channel_size == 4 ? words.xyxy : words.xxyy;
    } else {
        bits = layout.size == 1   ? *at
               : layout.size == 2 ? *(__global ushort *)at
                                  : *(__global uint *)at;
    }
    bits = bits >> layout.start & layout.highest;
    uint4 sign = layout.highest / 2 + 1, extended = (bits ^ sign) - sign;
    if (type == CLK_HALF_FLOAT) {
        bits = as_uint4((float4)(__from_half(bits.x), __from_half(bits.y), __from_half(bits.z),
                                 __from_half(bits.w)));
    } else if (IS_INT(type)) {
        bits = extended;
    } else if (IS_SNORM(type)) {
        float4 x = TO_FLOATS(extended) / TO_FLOATS(sign - 1);
        bits = as_uint4(x < -1 ? -1 : x);
    } else if (!IS_UINT(type) && type != CLK_FLOAT) {
        float4 x = TO_FLOATS(bits) / TO_FLOATS(layout.highest);
        if (IS_SRGB(order)) {
            float4 base = (x + 0.055f) / 1.055f, square = base * base;
            x.xyz = (x <= 0.04045f ? x / 12.92f : x == 1 ? x : square * __root(square, 5)).xyz;
        }
        bits = as_uint4(x);
    }
    uint one = IS_INT(type) || IS_UINT(type) ? 1 : as_uint(1.0f);
    switch (order) {
    case CLK_A:
        return (uint4)(0, 0, 0, bits.x);
    case CLK_RG:
        return (uint4)(bits.xy, 0, one);
    case CLK_RA:
        return (uint4)(bits.x, 0, 0, bits.y);
    case CLK_RGB:
        return (uint4)(bits.xyz, one);
    case CLK_RGBA:
    case CLK_sRGBA:
        return bits;
    case CLK_BGRA:
    case CLK_sBGRA:
        return bits.zyxw;
    case CLK_ARGB:
        return bits.yzwx;
    case CLK_INTENSITY:
        return bits.xxxx;
    case CLK_LUMINANCE:
        return (uint4)(bits.xxx, one);
    default:
        return (uint4)(bits.x, 0, 0, one);
    }
}

//: __quantise
// Rounds `x * highest` to nearest even, and saturates it. NaN gives `lowest`.
#define QUANTISE(n)                                                                                \
    BUILTIN uint##n __quantise(float##n x, float##n lowest, float##n highest) {                    \
        x *= highest;                                                                              \
        x = x > lowest ? x : lowest;                                                               \
        return as_uint##n((x < highest ? x : highest) + 0x1.8p23f) - as_uint(0x1.8p23f);           \
    }
QUANTISE()
QUANTISE(4)

//: __store_any
// `bits` has the bits of four floats, or of four integers if the channels are not normalised.
static __attribute__((noinline, cold)) void __store_any(__global uchar *pixels, int index,
                                                        uint format, uint4 bits) {
    uint order = ORDER_OF(format), type = TYPE_OF(format);
    __layout layout = __layout_of(order, type);
    bits = order == CLK_BGRA || order == CLK_sBGRA ? bits.zyxw
           : order == CLK_A || order == CLK_ARGB   ? bits.wxyz
           : order == CLK_RA                       ? bits.xwxw
                                                   : bits;
    int4 limit = as_int4(layout.highest / 2), whole = as_int4(bits);
    float4 x = as_float4(bits);
    if (type == CLK_HALF_FLOAT) {
        bits = (uint4)(__to_half(x.x), __to_half(x.y), __to_half(x.z), __to_half(x.w));
    } else if (IS_INT(type)) {
        bits = as_uint4(whole > limit ? limit : whole < ~limit ? ~limit : whole);
    } else if (IS_UINT(type)) {
        bits = bits < layout.highest ? bits : layout.highest;
    } else if (IS_SNORM(type)) {
        bits = __quantise(x == x ? x : 0, TO_FLOATS(~limit), TO_FLOATS(limit));
    } else if (type != CLK_FLOAT) {
        if (IS_SRGB(order)) {
            x = x > 1 ? 1 : x;
            float4 curve = 1.055f * __root(x * x * x * x * x, 12) - 0.055f;
            x.xyz = (x > 0.0031308f ? curve : 12.92f * x).xyz;
        }
        bits = __quantise(x, (float4)0, TO_FLOATS(layout.highest));
    }
    bits = (bits & layout.highest) << layout.start;
    __global uchar *at = pixels + (size_t)index * layout.size;
    if (layout.size == 16) {
        *(__global uint4 *)at = bits;
    } else if (layout.size == 8) {
        *(__global uint2 *)at = layout.channel_size == 4 ? bits.xy : bits.even | bits.odd;
    } else {
        // The channels that the pixel lacks must not overlap those that it has.
        int count = order == CLK_RGB ? 3 : layout.size / layout.channel_size;
        bits &= as_uint4((int4)(0, 1, 2, 3) < count);
        uint word = bits.x | bits.y | bits.z | bits.w;
        if (layout.size == 1) {
            *at = word;
        } else if (layout.size == 2) {
            *(__global ushort *)at = word;
        } else {
            *(__global uint *)at = word;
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
    case FORMAT(CLK_R, CLK_UNORM_INT8):
        return (float4)(PIXEL(uchar) * (1.0f / 255), 0, 0, 1);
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
#define BYTE(i) __quantise(colour[i], 0.0f, 255.0f)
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
    case FORMAT(CLK_R, CLK_UNORM_INT8):
        PIXEL(uchar) = BYTE(0);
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
