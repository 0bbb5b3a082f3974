// The generic address space and program-scope variables of OpenCL C 2.0.

global int launches;
int table[3] = {5, 6, 7};
global int *global cursor = &table[1];

kernel void count(global int *out) {
    static int own = 100;
    out[0] = ++launches;
    out[1] = own++;
    out[2] = (*cursor)++;
}

kernel void report(global int *out) {
    out[0] = launches;
    out[1] = table[1];
    out[2] = table[2];
}

// 1 for global, 2 for local and 4 for private memory, and 8 more for a local fence.
int space_of(const int *p) {
    int spaces = (to_global(p) != NULL) + 2 * (to_local(p) != NULL) + 4 * (to_private(p) != NULL);
    return spaces + 8 * (get_fence(p) == CLK_LOCAL_MEM_FENCE);
}

__attribute__((noinline)) void add(int *p, int value) { *p += value; }

kernel void spaces(global int *out, local int *given) {
    local int shared[6];
    int i = get_local_linear_id(), own[6];
    int *cells[6] = {out + 12, given, shared, own, table, own};
    int *cell = cells[i] + (i == 4 ? 2 : i);
    *cell = i;
    add(cell, 10);
    work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);
    out[i] = space_of(cell);
    work_group_barrier(CLK_GLOBAL_MEM_FENCE);
    out[6 + i] = i == 2 ? *to_local(cell) : *cell;
}

const global int fixed[4] = {1, 2, 3, 4};

typedef struct {
    int cells[3];
} Triple;

kernel void keep(global int *buffer) { cursor = buffer; }

// Global memory that the kernel does not name, and the ends of the other kinds.
kernel void edges(global int *out, local int *given, Triple passed, int given_count) {
    local int shared[5];
    int i = get_local_linear_id(), own[7];
    const int *cells[8] = {
        &fixed[i & 3],       cursor,     own + 7,          own + 6,
        given + given_count, shared + 5, passed.cells + 2, given + given_count - 1};
    out[i] = space_of(cells[i % 8]);
}
