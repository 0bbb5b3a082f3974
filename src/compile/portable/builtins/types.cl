// Macros that define a function for whole families of types.

//: *
// Expands `DEFINE(n, ...)` for scalars, whose `n` is empty, and for each width of vector.
#define EACH_SIZE(DEFINE, ...) DEFINE(, __VA_ARGS__) EACH_WIDTH(DEFINE, __VA_ARGS__)
#define SCALAR(DEFINE, ...) DEFINE(__VA_ARGS__)

// Expands `EACH(DEFINE, T, S, U)`, where S and U are the signed and unsigned integers of T's size.
#define SIGNED_TYPES(EACH, DEFINE)                                                                 \
    EACH(DEFINE, char, char, uchar)                                                                \
    EACH(DEFINE, short, short, ushort) EACH(DEFINE, int, int, uint) EACH(DEFINE, long, long, ulong)
#define UNSIGNED_TYPES(EACH, DEFINE)                                                               \
    EACH(DEFINE, uchar, char, uchar)                                                               \
    EACH(DEFINE, ushort, short, ushort)                                                            \
    EACH(DEFINE, uint, int, uint) EACH(DEFINE, ulong, long, ulong)
#define FLOAT_AND_DOUBLE(EACH, DEFINE)                                                             \
    EACH(DEFINE, float, int, uint) EACH(DEFINE, double, long, ulong)
#define REAL_TYPES(EACH, DEFINE) EACH(DEFINE, half, short, ushort) FLOAT_AND_DOUBLE(EACH, DEFINE)
#define INTEGER_TYPES(EACH, DEFINE) SIGNED_TYPES(EACH, DEFINE) UNSIGNED_TYPES(EACH, DEFINE)
#define ALL_TYPES(EACH, DEFINE) INTEGER_TYPES(EACH, DEFINE) REAL_TYPES(EACH, DEFINE)

// Expands `DEFINE(SPACE, ...)` for each address space that a pointer parameter needs an overload
// for. A generic pointer serves for all but `__constant`. Some targets would give a generic and a
// private overload one symbol.
#ifdef __opencl_c_generic_address_space
#define GENERIC_SPACE(DEFINE, ...) DEFINE(__generic, __VA_ARGS__)
#define WRITABLE_SPACES GENERIC_SPACE
#else
#define GENERIC_SPACE(DEFINE, ...)
#define WRITABLE_SPACES(DEFINE, ...)                                                               \
    DEFINE(__global, __VA_ARGS__) DEFINE(__local, __VA_ARGS__) DEFINE(__private, __VA_ARGS__)
#endif
#define READABLE_SPACES(DEFINE, ...)                                                               \
    WRITABLE_SPACES(DEFINE, __VA_ARGS__) DEFINE(__constant, __VA_ARGS__)

#define BITS_IN(T) (8 * (int)sizeof(T))
#define IS_SIGNED(T) ((T)~0 < 0)
#define HIGHEST(T) ((T)(~0UL >> (64 - BITS_IN(T) + IS_SIGNED(T))))
#define LOWEST(T) ((T)~HIGHEST(T))
#define BITS_AS(T, x) __builtin_astype(x, T)

// On other targets, the work-items of a group share one thread.
#if defined(__NVPTX__) || defined(__AMDGCN__)
#define ITEMS_ARE_THREADS 1
#else
#define ITEMS_ARE_THREADS 0
#endif
