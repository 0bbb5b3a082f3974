// Loads and stores N halves at a time. The test defines N, which is empty for one.

#define PASTE(a, b, c) a##b##c
#define JOIN(a, b, c) PASTE(a, b, c)

// `out` has ten rows of `row` halves: packed and then aligned, with each rounding.
#define STORE(f, k, rounding) JOIN(f, N, rounding)(x, i, out + (k) * row)
#define STORE_ALL(f, k)                                                                            \
    STORE(f, k, );                                                                                 \
    STORE(f, k + 1, _rte);                                                                         \
    STORE(f, k + 2, _rtz);                                                                         \
    STORE(f, k + 3, _rtp);                                                                         \
    STORE(f, k + 4, _rtn)
#define NARROW(T)                                                                                  \
    kernel void from_##T(global half *out, global const JOIN(T, N, ) * in, int row) {              \
        size_t i = get_global_id(0);                                                               \
        JOIN(T, N, ) x = in[i];                                                                    \
        STORE_ALL(vstore_half, 0);                                                                 \
        STORE_ALL(ALIGNED_STORE, 5);                                                               \
    }
NARROW(float)
NARROW(double)

kernel void widen(global JOIN(float, N, ) * out, global const half *in) {
    size_t i = get_global_id(0);
    out[i] = JOIN(vload_half, N, )(i, in);
    out[get_global_size(0) + i] = JOIN(ALIGNED_LOAD, N, )(i, in);
}

kernel void spaces(global half *out, constant half *in) {
    local ushort shared[16];
    ushort own[16];
    JOIN(vstore_half, N, )(JOIN(vload_half, N, )(1, in), 0, (local half *)shared);
    JOIN(vstore_half, N, )(JOIN(vload_half, N, )(0, (local half *)shared), 0, (half *)own);
    JOIN(vstore_half, N, )(JOIN(vload_half, N, )(0, (half *)own), 0, out);
}
