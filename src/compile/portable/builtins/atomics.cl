// The atomic functions of OpenCL C 1.2 (section 6.12.11 of the specification), also under their 1.0
// names and for 64-bit integers.

//: {P:atomic,atom}_{OP:add,sub,and,or,xor,min,max,xchg,inc,dec,cmpxchg}
// OpenCL C 1.2 guarantees no memory order, but programs that were tested on a CPU build locks from
// these functions and rely on one.
#define ORDER__global (ITEMS_ARE_THREADS ? __ATOMIC_RELAXED : __ATOMIC_SEQ_CST)
#define ORDER__generic ORDER__global
#define ORDER__local __ATOMIC_RELAXED
#define ATOMIC_TYPES(DEFINE)                                                                       \
    SHARED_SPACES(DEFINE, int)                                                                     \
    SHARED_SPACES(DEFINE, uint) SHARED_SPACES(DEFINE, long) SHARED_SPACES(DEFINE, ulong)
// Without these overloads, clang would accept a pointer to any type as a pointer to int, with only
// a warning.
#define REFUSE(SPACE, T, f)                                                                        \
    T __attribute__((overloadable, unavailable("this function takes 32- and 64-bit integers"))) f( \
        volatile SPACE T *p, T x);

//: {P:atomic,atom}_{OP:add,sub,and,or,xor,min,max}
#define ATOMIC(SPACE, T)                                                                           \
    BUILTIN T $P_$OP(volatile SPACE T *p, T x) { return __atomic_fetch_$OP(p, x, ORDER##SPACE); }
ATOMIC_TYPES(ATOMIC)
SHARED_SPACES(REFUSE, float, $P_$OP)
SHARED_SPACES(REFUSE, double, $P_$OP)

//: {P:atomic,atom}_{OP:inc,dec}
#define CHANGE_inc 1
#define CHANGE_dec -1
#define ATOMIC(SPACE, T)                                                                           \
    BUILTIN T $P_$OP(volatile SPACE T *p) {                                                        \
        return __atomic_fetch_add(p, CHANGE_$OP, ORDER##SPACE);                                    \
    }
ATOMIC_TYPES(ATOMIC)

//: {P:atomic,atom}_xchg
#define ATOMIC(SPACE, T)                                                                           \
    BUILTIN T $P_xchg(volatile SPACE T *p, T x) { return __atomic_exchange_n(p, x, ORDER##SPACE); }
#define EXCHANGE_BITS(SPACE, T, U)                                                                 \
    BUILTIN T $P_xchg(volatile SPACE T *p, T x) {                                                  \
        return BITS_AS(T, $P_xchg((volatile SPACE U *)p, BITS_AS(U, x)));                          \
    }
ATOMIC_TYPES(ATOMIC)
SHARED_SPACES(EXCHANGE_BITS, float, uint)
SHARED_SPACES(EXCHANGE_BITS, double, ulong)

//: {P:atomic,atom}_cmpxchg
#define ATOMIC(SPACE, T)                                                                           \
    BUILTIN T $P_cmpxchg(volatile SPACE T *p, T expected, T x) {                                   \
        __atomic_compare_exchange_n(p, &expected, x, false, ORDER##SPACE, ORDER##SPACE);           \
        return expected;                                                                           \
    }
ATOMIC_TYPES(ATOMIC)
