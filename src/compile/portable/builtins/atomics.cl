// The 32-bit atomic functions (section 6.12.11 of the specification), also under their 1.0 names.

//: {P:atomic,atom}_{OP:add,sub,and,or,xor,min,max,xchg,inc,dec,cmpxchg}
// OpenCL C 1.2 guarantees no memory order, but programs that were tested on a CPU build locks from
// these functions and rely on one.
#define ATOMIC_ORDER (ITEMS_ARE_THREADS ? __ATOMIC_RELAXED : __ATOMIC_SEQ_CST)
// Local memory needs no atomic instructions where a group's work-items run on one thread.
#define CONTENDED__global true
#define CONTENDED__local ITEMS_ARE_THREADS
#define ATOMIC_TYPES(DEFINE)                                                                       \
    DEFINE(__global, int) DEFINE(__global, uint) DEFINE(__local, int) DEFINE(__local, uint)
#define ATOMIC_BODY(SPACE, T, locked, updated)                                                     \
    if (CONTENDED##SPACE) {                                                                        \
        return locked;                                                                             \
    }                                                                                              \
    T old = *p;                                                                                    \
    *p = updated;                                                                                  \
    return old;
// Without these overloads, clang would accept a pointer to any type as a pointer to int, with only
// a warning.
#define REFUSED __attribute__((overloadable, unavailable("atomics take 32-bit integers only")))
#define REFUSE(T, f, ...)                                                                          \
    T REFUSED f(volatile __global T *p, ##__VA_ARGS__);                                            \
    T REFUSED f(volatile __local T *p, ##__VA_ARGS__);

//: {P:atomic,atom}_{OP:add,sub,and,or,xor,min,max}
#define AFTER_add ((uint)old + x)
#define AFTER_sub ((uint)old - x)
#define AFTER_and (old & x)
#define AFTER_or (old | x)
#define AFTER_xor (old ^ x)
#define AFTER_min (x < old ? x : old)
#define AFTER_max (x > old ? x : old)
#define ATOMIC(SPACE, T)                                                                           \
    BUILTIN T $P_$OP(volatile SPACE T *p, T x) {                                                   \
        ATOMIC_BODY(SPACE, T, __atomic_fetch_$OP(p, x, ATOMIC_ORDER), AFTER_$OP)                   \
    }
ATOMIC_TYPES(ATOMIC)
REFUSE(long, $P_$OP, long)
REFUSE(ulong, $P_$OP, ulong)
REFUSE(float, $P_$OP, float)
REFUSE(double, $P_$OP, double)

//: {P:atomic,atom}_{OP:inc,dec}
#define CHANGE_inc 1u
#define CHANGE_dec ~0u
#define ATOMIC(SPACE, T)                                                                           \
    BUILTIN T $P_$OP(volatile SPACE T *p) {                                                        \
        ATOMIC_BODY(SPACE, T, __atomic_fetch_add(p, CHANGE_$OP, ATOMIC_ORDER), old + CHANGE_$OP)   \
    }
ATOMIC_TYPES(ATOMIC)
REFUSE(long, $P_$OP)
REFUSE(ulong, $P_$OP)

//: {P:atomic,atom}_xchg
#define ATOMIC(SPACE, T)                                                                           \
    BUILTIN T $P_xchg(volatile SPACE T *p, T x) {                                                  \
        ATOMIC_BODY(SPACE, T, __atomic_exchange_n(p, x, ATOMIC_ORDER), x)                          \
    }
ATOMIC_TYPES(ATOMIC)
REFUSE(long, $P_xchg, long)
REFUSE(ulong, $P_xchg, ulong)
REFUSE(double, $P_xchg, double)

//: atomic_xchg
BUILTIN float atomic_xchg(volatile __global float *p, float x) {
    return as_float(atomic_xchg((volatile __global uint *)p, as_uint(x)));
}
BUILTIN float atomic_xchg(volatile __local float *p, float x) {
    return as_float(atomic_xchg((volatile __local uint *)p, as_uint(x)));
}

//: {P:atomic,atom}_cmpxchg
#define ATOMIC(SPACE, T)                                                                           \
    BUILTIN T $P_cmpxchg(volatile SPACE T *p, T expected, T x) {                                   \
        ATOMIC_BODY(                                                                               \
            SPACE, T,                                                                              \
            (__atomic_compare_exchange_n(p, &expected, x, false, ATOMIC_ORDER, ATOMIC_ORDER),      \
             expected),                                                                            \
            old == expected ? x : old)                                                             \
    }
ATOMIC_TYPES(ATOMIC)
REFUSE(long, $P_cmpxchg, long, long)
REFUSE(ulong, $P_cmpxchg, ulong, ulong)
