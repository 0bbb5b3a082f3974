// Makes each of the CALLS on LANES values of type TYPE at a time. A call has three rows of `out`:
// its result, and what it left in `r` and in `k`.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#if LANES == 1
#define OF(T) T
#define LOAD(from) (from)[i]
#define STORE(value, row) out[(row) * count + i] = (value)
#else
#define OF(T) JOIN(T, LANES)
#define LOAD(from) OF(vload)(i, from)
#define STORE(value, row) OF(vstore)(JOIN(convert_, REAL)(value), (row) * count + i, out)
#endif
#define REAL OF(TYPE)
#define CODE (OF(BITS))5

#define CALL(row, call)                                                                            \
    {                                                                                              \
        REAL r = 0;                                                                                \
        OF(int) k = 0;                                                                             \
        STORE(call, 3 * row);                                                                      \
        STORE(r, 3 * row + 1);                                                                     \
        STORE(k, 3 * row + 2);                                                                     \
    }

kernel void apply(global TYPE *out, global const TYPE *xs, global const TYPE *ys,
                  global const TYPE *zs, global const int *ns) {
    size_t i = get_global_id(0), count = get_global_size(0);
    REAL x = LOAD(xs), y = LOAD(ys), z = LOAD(zs);
    OF(int) n = LOAD(ns);
    CALLS
}
