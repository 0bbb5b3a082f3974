// Replaces clang's atomic built-ins where it would compile them to library calls, as version 15
// does for PTX. Its older `__sync` built-ins always give instructions. The callers use only relaxed
// atomics for PTX, so orders and scopes are dropped.

//: SHARED_SPACES ORDERED
#define SHARED_SPACES(DEFINE, ...)                                                                 \
    DEFINE(__global, __VA_ARGS__) DEFINE(__local, __VA_ARGS__) GENERIC_SPACE(DEFINE, __VA_ARGS__)

#if defined(__NVPTX__) && __CLANG_ATOMIC_INT_LOCK_FREE < 2
#define SWAP_IF(SPACE, T, U)                                                                       \
    BUILTIN bool __swap_if(volatile SPACE T *p, T *expected, T x) {                                \
        U before = BITS_AS(U, *expected);                                                          \
        U seen = __sync_val_compare_and_swap((volatile SPACE U *)p, before, BITS_AS(U, x));        \
        *expected = BITS_AS(T, seen);                                                              \
        return seen == before;                                                                     \
    }                                                                                              \
    BUILTIN T __swap(volatile SPACE T *p, T x) {                                                   \
        return BITS_AS(T, __sync_swap((volatile SPACE U *)p, BITS_AS(U, x)));                      \
    }
#define RETRY(SPACE, T, f, updated)                                                                \
    BUILTIN T f(volatile SPACE T *p, T x) {                                                        \
        T old = *p;                                                                                \
        while (!__swap_if(p, &old, updated)) {                                                     \
        }                                                                                          \
        return old;                                                                                \
    }
#define INTEGER_FORMS(SPACE, T)                                                                    \
    SWAP_IF(SPACE, T, T)                                                                           \
    RETRY(SPACE, T, __lower, x < old ? x : old)                                                    \
    RETRY(SPACE, T, __raise, x > old ? x : old)                                                    \
    BUILTIN T __add(volatile SPACE T *p, T x) { return __sync_fetch_and_add(p, x); }
SHARED_SPACES(INTEGER_FORMS, int)
SHARED_SPACES(INTEGER_FORMS, uint)
SHARED_SPACES(INTEGER_FORMS, long)
SHARED_SPACES(INTEGER_FORMS, ulong)
#define __atomic_fetch_add(p, x, order) __sync_fetch_and_add(p, x)
#define __atomic_fetch_sub(p, x, order) __sync_fetch_and_sub(p, x)
#define __atomic_fetch_and(p, x, order) __sync_fetch_and_and(p, x)
#define __atomic_fetch_or(p, x, order) __sync_fetch_and_or(p, x)
#define __atomic_fetch_xor(p, x, order) __sync_fetch_and_xor(p, x)
#define __atomic_fetch_min(p, x, order) __lower(p, x)
#define __atomic_fetch_max(p, x, order) __raise(p, x)
#define __atomic_exchange_n(p, x, order) __swap(p, x)
#define __atomic_compare_exchange_n(p, expected, x, ...) __swap_if(p, expected, x)

#if __OPENCL_C_VERSION__ >= 200
SWAP_IF(__generic, float, uint)
SWAP_IF(__generic, double, ulong)
RETRY(__generic, float, __add, old + x)
RETRY(__generic, double, __add, old + x)
#define PLAIN(T)                                                                                   \
    BUILTIN volatile T *__plain(volatile atomic_##T *p) { return (volatile T *)p; }
PLAIN(int)
PLAIN(uint)
PLAIN(long)
PLAIN(ulong)
PLAIN(float)
PLAIN(double)
#define __opencl_atomic_load(p, ...) (*__plain(p))
#define __opencl_atomic_store(p, x, ...) (*__plain(p) = x)
#define __opencl_atomic_exchange(p, x, ...) __swap(__plain(p), x)
#define __opencl_atomic_compare_exchange_strong(p, old, x, ...) __swap_if(__plain(p), old, x)
#define __opencl_atomic_fetch_add(p, x, ...) __add(__plain(p), x)
#define __opencl_atomic_fetch_sub(p, x, ...) __add(__plain(p), -x)
#define __opencl_atomic_fetch_and(p, x, ...) __sync_fetch_and_and(__plain(p), x)
#define __opencl_atomic_fetch_or(p, x, ...) __sync_fetch_and_or(__plain(p), x)
#define __opencl_atomic_fetch_xor(p, x, ...) __sync_fetch_and_xor(__plain(p), x)
#define __opencl_atomic_fetch_min(p, x, ...) __lower(__plain(p), x)
#define __opencl_atomic_fetch_max(p, x, ...) __raise(__plain(p), x)
#endif
#endif
