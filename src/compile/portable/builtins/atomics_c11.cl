// The C11 atomic functions of OpenCL C 2.0 (section 6.15.12 of the 3.0 specification), and those of
// cl_ext_float_atomics. Their names are free for a source's own use in earlier versions.

//: __fence
#if __OPENCL_C_VERSION__ >= 200
void __tgrt_fence(void);
BUILTIN void __fence(memory_order order, memory_scope scope) {
    if (order == memory_order_relaxed)
        return;
    bool is_group = scope != memory_scope_device && scope != memory_scope_all_devices;
#if defined(__NVPTX__)
    if (is_group)
        __nvvm_membar_cta();
    else if (scope == memory_scope_device)
        __tgrt_fence();
    else
        __nvvm_membar_sys();
#elif defined(__AMDGCN__)
    if (is_group)
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    else if (scope == memory_scope_device)
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
    else
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
#else
    if (is_group)
        __atomic_signal_fence(order);
    else
        __atomic_thread_fence(order);
#endif
}
#endif

//: ORDERED INTEGER_CELLS ALL_CELLS DEFAULTS
// Runs an atomic `statement` whose order is `OWN(order)`. For PTX, clang before version 20 ignores
// or rejects every order but the relaxed one, so fences supply the order.
#ifdef __NVPTX__
#define OWN(order) memory_order_relaxed
#define ORDERED(statement)                                                                         \
    __fence(order == memory_order_acquire ? memory_order_relaxed : order, scope);                  \
    statement;                                                                                     \
    __fence(order == memory_order_release ? memory_order_relaxed : order, scope)
#else
#define OWN(order) order
#define ORDERED(statement) statement
#endif

// LLVM would not infer the address space of a volatile access.
#define CELL(T) ((atomic_##T *)p)

// The forms of `f_explicit` that leave out the scope, or the order too.
#define DEFAULTS(R, f, f_explicit, arguments, ...)                                                 \
    BUILTIN R f_explicit(__VA_ARGS__, memory_order order) {                                        \
        return f_explicit(UNWRAP arguments, order, memory_scope_device);                           \
    }                                                                                              \
    BUILTIN R f(__VA_ARGS__) { return f_explicit(UNWRAP arguments, memory_order_seq_cst); }
#define UNWRAP(...) __VA_ARGS__

// A function that writes a cell and returns what it held.
#define UPDATE(T, f, f_explicit, builtin)                                                          \
    BUILTIN T f_explicit(volatile atomic_##T *p, T x, memory_order order, memory_scope scope) {    \
        ORDERED(T old = builtin(CELL(T), x, OWN(order), scope));                                   \
        return old;                                                                                \
    }                                                                                              \
    DEFAULTS(T, f, f_explicit, (p, x), volatile atomic_##T *p, T x)

#if __OPENCL_C_VERSION__ >= 200
#define INTEGER_CELLS(DEFINE, ...)                                                                 \
    DEFINE(int, __VA_ARGS__)                                                                       \
    DEFINE(uint, __VA_ARGS__) DEFINE(long, __VA_ARGS__) DEFINE(ulong, __VA_ARGS__)
#define REAL_CELLS(DEFINE, ...) DEFINE(float, __VA_ARGS__) DEFINE(double, __VA_ARGS__)
#else
#define INTEGER_CELLS(DEFINE, ...)
#define REAL_CELLS(DEFINE, ...)
#endif
#define ALL_CELLS(...) INTEGER_CELLS(__VA_ARGS__) REAL_CELLS(__VA_ARGS__)

//: atomic_work_item_fence
#if __OPENCL_C_VERSION__ >= 200
BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order,
                                    memory_scope scope) {
    __fence(order, scope);
}
#endif

//: atomic_init
#define INITIALISE(T, f)                                                                           \
    BUILTIN void f(volatile atomic_##T *p, T x) { __opencl_atomic_init(p, x); }
ALL_CELLS(INITIALISE, atomic_init)

//: atomic_load atomic_load_explicit
#define LOAD(T, f, f_explicit)                                                                     \
    BUILTIN T f_explicit(volatile atomic_##T *p, memory_order order, memory_scope scope) {         \
        ORDERED(T x = __opencl_atomic_load(CELL(T), OWN(order), scope));                           \
        return x;                                                                                  \
    }                                                                                              \
    DEFAULTS(T, f, f_explicit, (p), volatile atomic_##T *p)
ALL_CELLS(LOAD, atomic_load, atomic_load_explicit)

//: atomic_store atomic_store_explicit
#define STORE(T, f, f_explicit)                                                                    \
    BUILTIN void f_explicit(volatile atomic_##T *p, T x, memory_order order, memory_scope scope) { \
        ORDERED(__opencl_atomic_store(CELL(T), x, OWN(order), scope));                             \
    }                                                                                              \
    DEFAULTS(void, f, f_explicit, (p, x), volatile atomic_##T *p, T x)
ALL_CELLS(STORE, atomic_store, atomic_store_explicit)

//: atomic_exchange atomic_exchange_explicit
ALL_CELLS(UPDATE, atomic_exchange, atomic_exchange_explicit, __opencl_atomic_exchange)

//: atomic_compare_exchange_{K:strong,weak} atomic_compare_exchange_{K:strong,weak}_explicit
// The order of a success is raised to cover that of a failure, because ORDERED reads only one.
#define COMPARE(T, f, f_explicit)                                                                  \
    BUILTIN bool f_explicit(volatile atomic_##T *p, T *expected, T x, memory_order order,          \
                            memory_order failure, memory_scope scope) {                            \
        order = order == memory_order_release && failure == memory_order_acquire                   \
                    ? memory_order_acq_rel                                                         \
                    : order;                                                                       \
        ORDERED(bool done = __opencl_atomic_compare_exchange_strong(                               \
                    CELL(T), expected, x, OWN(order), OWN(failure), scope));                       \
        return done;                                                                               \
    }                                                                                              \
    BUILTIN bool f_explicit(volatile atomic_##T *p, T *expected, T x, memory_order order,          \
                            memory_order failure) {                                                \
        return f_explicit(p, expected, x, order, failure, memory_scope_device);                    \
    }                                                                                              \
    BUILTIN bool f(volatile atomic_##T *p, T *expected, T x) {                                     \
        return f_explicit(p, expected, x, memory_order_seq_cst, memory_order_seq_cst);             \
    }
ALL_CELLS(COMPARE, atomic_compare_exchange_$K, atomic_compare_exchange_$K_explicit)

//: atomic_fetch_{OP:and,or,xor} atomic_fetch_{OP:and,or,xor}_explicit
INTEGER_CELLS(UPDATE, atomic_fetch_$OP, atomic_fetch_$OP_explicit, __opencl_atomic_fetch_$OP)

//: atomic_fetch_{OP:add,sub} atomic_fetch_{OP:add,sub}_explicit
ALL_CELLS(UPDATE, atomic_fetch_$OP, atomic_fetch_$OP_explicit, __opencl_atomic_fetch_$OP)

//: atomic_fetch_{OP:min,max} atomic_fetch_{OP:min,max}_explicit
// The extension puts -0 below +0, and ignores a NaN.
#define PREFERS_min(x, old) (x < old || (x == old && __is_negative(x)))
#define PREFERS_max(x, old) (x > old || (x == old && __is_negative(old)))
#define EXTREME(T, f, f_explicit)                                                                  \
    BUILTIN T f_explicit(volatile atomic_##T *p, T x, memory_order order, memory_scope scope) {    \
        T old = atomic_load_explicit(p, memory_order_relaxed, scope);                              \
        while (!atomic_compare_exchange_weak_explicit(p, &old,                                     \
                                                      PREFERS_$OP(x, old) || old != old ? x : old, \
                                                      order, memory_order_relaxed, scope)) {       \
        }                                                                                          \
        return old;                                                                                \
    }                                                                                              \
    DEFAULTS(T, f, f_explicit, (p, x), volatile atomic_##T *p, T x)
INTEGER_CELLS(UPDATE, atomic_fetch_$OP, atomic_fetch_$OP_explicit, __opencl_atomic_fetch_$OP)
REAL_CELLS(EXTREME, atomic_fetch_$OP, atomic_fetch_$OP_explicit)

//: atomic_flag_test_and_set atomic_flag_test_and_set_explicit
#if __OPENCL_C_VERSION__ >= 200
BUILTIN bool atomic_flag_test_and_set_explicit(volatile atomic_flag *p, memory_order order,
                                               memory_scope scope) {
    return atomic_exchange_explicit(p, 1, order, scope);
}
DEFAULTS(bool, atomic_flag_test_and_set, atomic_flag_test_and_set_explicit, (p),
         volatile atomic_flag *p)
#endif

//: atomic_flag_clear atomic_flag_clear_explicit
#if __OPENCL_C_VERSION__ >= 200
BUILTIN void atomic_flag_clear_explicit(volatile atomic_flag *p, memory_order order,
                                        memory_scope scope) {
    atomic_store_explicit(p, 0, order, scope);
}
DEFAULTS(void, atomic_flag_clear, atomic_flag_clear_explicit, (p), volatile atomic_flag *p)
#endif
