// The C11 atomic functions. The test defines the type T, and IS_INTEGER.

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define CELL JOIN(atomic_, T)
#define CELLS 10

// Takes a generic pointer, and an order that is not a constant.
void apply(CELL *cells, T x, memory_order order) {
    atomic_fetch_add(cells, x);
    atomic_fetch_sub_explicit(cells + 1, x, order);
    atomic_fetch_min_explicit(cells + 2, x, memory_order_acq_rel, memory_scope_all_devices);
    atomic_fetch_max_explicit(cells + 3, x, memory_order_relaxed, memory_scope_device);
    T seen = atomic_load_explicit(cells + 4, memory_order_acquire);
    while (!atomic_compare_exchange_weak_explicit(cells + 4, &seen, seen + x, memory_order_release,
                                                  memory_order_relaxed)) {
    }
    // Every value that passes through cell 5 ends in cell 5 or cell 6.
    atomic_fetch_add_explicit(cells + 6, atomic_exchange(cells + 5, x), memory_order_release);
#if IS_INTEGER
    atomic_fetch_and(cells + 7, x | 0x5555);
    atomic_fetch_or(cells + 8, x & 0x5555);
    atomic_fetch_xor(cells + 9, x);
#endif
}

// All groups update the first row of `cells`. Each also updates its own row, in local memory.
kernel void update(global CELL *cells, global const T *in, int order) {
    local CELL shared[CELLS];
    global CELL *own = cells + CELLS * (get_group_id(0) + 1);
    size_t i = get_local_id(0);
    if (i < CELLS) {
        atomic_init(shared + i, atomic_load(own + i));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    apply(cells, in[get_global_id(0)], order);
    apply(shared, in[get_global_id(0)], order);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < CELLS) {
        atomic_store(own + i, atomic_load_explicit(shared + i, memory_order_relaxed,
                                                   memory_scope_work_group));
    }
}

// One work-item of each group adds 1 to `total` many times, under a lock.
kernel void count(global atomic_flag *lock, global T *total) {
    for (int i = 0; i < 100; i++) {
        while (atomic_flag_test_and_set_explicit(lock, memory_order_relaxed)) {
        }
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
        *total += 1;
        atomic_flag_clear_explicit(lock, memory_order_release);
    }
}
