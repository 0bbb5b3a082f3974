// Loads and stores of vectors and of halves, and copies by a whole group (sections 6.12.7 and
// 6.12.10 of the specification).

//: vload{N:2,3,4,8,16}
#define VLOAD(SPACE, T, S, U)                                                                      \
    BUILTIN T##$N vload$N(size_t offset, const SPACE T *p) { LANES($N, T, (p + offset * $N)[i]) }
ALL_TYPES(READABLE_SPACES, VLOAD)

//: vstore{N:2,3,4,8,16}
#define VSTORE(SPACE, T, S, U)                                                                     \
    BUILTIN void vstore$N(T##$N x, size_t offset, SPACE T *p) {                                    \
        _Pragma("unroll") for (int i = 0; i < $N; i++) { (p + offset * $N)[i] = x[i]; }            \
    }
ALL_TYPES(WRITABLE_SPACES, VSTORE)

//: __from_half __to_half{R:,_rte,_rtz,_rtp,_rtn}
// Other targets convert by calling a routine, which is slower than integer code and not vectorised.
#if ITEMS_ARE_THREADS || defined(__F16C__) || defined(__aarch64__)
#define CONVERTS_HALVES 1
#else
#define CONVERTS_HALVES 0
#endif
// How many halves a vector takes up: an aligned one of three has a gap after it.
#define HALVES_(n) n
#define HALVES_a(n) (n == 3 ? 4 : n)

//: __from_half
BUILTIN float __from_half(ushort bits) {
#if CONVERTS_HALVES
    return as_half(bits);
#else
    int size = bits & 0x7fff;
    int rebiased = (size << 13) + (size < 0x7c00 ? 127 - 15 << 23 : 255 - 31 << 23);
    return as_float((size < 0x400 ? as_int(size * 0x1p-24f) : rebiased) | (uint)(bits >> 15) << 31);
#endif
}

//: __to_half{R:,_rte}
BUILTIN ushort __to_half$R(float x) {
#if CONVERTS_HALVES
    return as_ushort((half)x);
#else
    // The last place of 0.5f is the unit of a subnormal half, so the addition does the rounding.
    uint size = as_uint(x) & 0x7fffffff;
    uint subnormal = as_uint(as_float(size) + 0.5f) - as_uint(0.5f);
    uint normal = (size - (127 - 15 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    uint finite = size < as_uint(0x1p-14f) ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return as_uint(x) >> 31 << 15 | (x != x ? 0x7e00 : finite);
#endif
}
BUILTIN ushort __to_half$R(double x) { return as_ushort((half)x); }

//: __to_half{R:_rtz,_rtp,_rtn}
BUILTIN ushort __to_half$R(float x) { return as_ushort(convert_half$R(x)); }
BUILTIN ushort __to_half$R(double x) { return as_ushort(convert_half$R(x)); }

//: vload{A:,a}_half
#define VLOAD_HALF(SPACE, ...)                                                                     \
    BUILTIN float vload$A_half(size_t offset, const SPACE half *p) {                               \
        return __from_half(((const SPACE ushort *)p)[offset]);                                     \
    }
READABLE_SPACES(VLOAD_HALF, )

//: vload{A:,a}_half{N:2,3,4,8,16}
#define VLOAD_HALF(SPACE, ...)                                                                     \
    BUILTIN float$N vload$A_half$N(size_t offset, const SPACE half *p) {                           \
        const SPACE ushort *first = (const SPACE ushort *)p + offset * HALVES_$A($N);              \
        LANES($N, float, __from_half(first[i]))                                                    \
    }
READABLE_SPACES(VLOAD_HALF, )

//: vstore{A:,a}_half{R:,_rte,_rtz,_rtp,_rtn}
#define VSTORE_HALF(SPACE, T, S, U)                                                                \
    BUILTIN void vstore$A_half$R(T x, size_t offset, SPACE half *p) {                              \
        ((SPACE ushort *)p)[offset] = __to_half$R(x);                                              \
    }
FLOAT_AND_DOUBLE(WRITABLE_SPACES, VSTORE_HALF)

//: vstore{A:,a}_half{N:2,3,4,8,16}{R:,_rte,_rtz,_rtp,_rtn}
#define VSTORE_HALF(SPACE, T, S, U)                                                                \
    BUILTIN void vstore$A_half$N$R(T##$N x, size_t offset, SPACE half *p) {                        \
        SPACE ushort *first = (SPACE ushort *)p + offset * HALVES_$A($N);                          \
        _Pragma("unroll") for (int i = 0; i < $N; i++) { first[i] = __to_half$R(x[i]); }           \
    }
FLOAT_AND_DOUBLE(WRITABLE_SPACES, VSTORE_HALF)

//: __copy_share
// Copies this work-item's share of elements that have `parts` lanes each. Where work-items run on
// one thread, the first copies everything, in a plain loop that vectorises.
#define COPY_SHARE(TO, FROM, U)                                                                    \
    BUILTIN void __copy_share(TO U *to, size_t to_stride, const FROM U *from, size_t from_stride,  \
                              size_t count, uint parts) {                                          \
        size_t width = get_local_size(0), height = get_local_size(1);                              \
        size_t item = (get_local_id(2) * height + get_local_id(1)) * width + get_local_id(0);      \
        size_t items = ITEMS_ARE_THREADS ? width * height * get_local_size(2) : 1;                 \
        for (size_t i = item < items ? item : count; i < count; i += items) {                      \
            for (uint part = 0; part < parts; part++) {                                            \
                to[i * to_stride * parts + part] = from[i * from_stride * parts + part];           \
            }                                                                                      \
        }                                                                                          \
    }
#define COPY_SHARES(T, S, U) COPY_SHARE(__local, __global, T) COPY_SHARE(__global, __local, T)
ALL_TYPES(SCALAR, COPY_SHARES)

//: async_work_group_copy
#define COPY_BETWEEN(TO, FROM, V, T)                                                               \
    BUILTIN event_t async_work_group_copy(TO V *to, const FROM V *from, size_t count,              \
                                          event_t event) {                                         \
        __copy_share((TO T *)to, 1, (const FROM T *)from, 1, vec_step(V) * count, 1);              \
        return event;                                                                              \
    }
#define COPY(n, T, S, U)                                                                           \
    COPY_BETWEEN(__local, __global, T##n, T) COPY_BETWEEN(__global, __local, T##n, T)
ALL_TYPES(EACH_SIZE, COPY)

//: async_work_group_strided_copy
#define STRIDED_BETWEEN(TO, to_stride, FROM, from_stride, V, T)                                    \
    BUILTIN event_t async_work_group_strided_copy(TO V *to, const FROM V *from, size_t count,      \
                                                  size_t stride, event_t event) {                  \
        __copy_share((TO T *)to, to_stride, (const FROM T *)from, from_stride, count,              \
                     vec_step(V));                                                                 \
        return event;                                                                              \
    }
#define STRIDED(n, T, S, U)                                                                        \
    STRIDED_BETWEEN(__local, 1, __global, stride, T##n, T)                                         \
    STRIDED_BETWEEN(__global, stride, __local, 1, T##n, T)
ALL_TYPES(EACH_SIZE, STRIDED)

//: wait_group_events
BUILTIN void wait_group_events(int count, event_t *events) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

//: prefetch
#define PREFETCH(n, T, S, U)                                                                       \
    BUILTIN void prefetch(const __global T##n *p, size_t count) {}
ALL_TYPES(EACH_SIZE, PREFETCH)
