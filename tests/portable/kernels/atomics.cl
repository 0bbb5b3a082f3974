// Every item applies each atomic function to the same cells. The test defines the type T, and F to
// give the functions' names.

#define CELLS 11

// Each work-item stores the values that the atomics returned in its row of `old`.
#define APPLY(cells)                                                                               \
    old[0] = F(add)(cells, x);                                                                     \
    old[1] = F(sub)(cells + 1, x);                                                                 \
    old[2] = F(inc)(cells + 2);                                                                    \
    old[3] = F(dec)(cells + 3);                                                                    \
    old[4] = F(min)(cells + 4, x);                                                                 \
    old[5] = F(max)(cells + 5, x);                                                                 \
    old[6] = F(and)(cells + 6, x | 0x0ff00ff0);                                                    \
    old[7] = F(or)(cells + 7, x & 0x0ff00ff0);                                                     \
    old[8] = F(xor)(cells + 8, x);                                                                 \
    old[9] = F(xchg)(cells + 9, x);                                                                \
    for (T guess = 0; (old[10] = F(cmpxchg)(cells + 10, guess, guess ^ x)) != guess;) {            \
        guess = old[10];                                                                           \
    }

kernel void in_global(global T *cells, global T *old, global const T *in) {
    T x = in[get_global_id(0)];
    old += get_global_id(0) * CELLS;
    APPLY(cells)
}

kernel void in_local(global T *cells, global T *old, global const T *in) {
    local T shared[CELLS];
    size_t i = get_local_id(0);
    T x = in[get_global_id(0)];
    old += get_global_id(0) * CELLS;
    cells += get_group_id(0) * CELLS;
    if (i < CELLS) {
        shared[i] = cells[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    APPLY(shared)
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < CELLS) {
        cells[i] = shared[i];
    }
}

// Passes each value through a local cell and then a global one, which is the last of `values`.
kernel void pass_on(global float *values) {
    local float cell;
    size_t i = get_global_id(0), count = get_global_size(0);
    if (i == 0) {
        cell = values[count];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    values[i] = atomic_xchg(values + count + 1, atomic_xchg(&cell, values[i]));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i == 0) {
        values[count] = cell;
    }
}
