// A seed whose IR has something for each pass: a struct by value, both kinds of __local memory, a
// private array and values that live across a barrier, a switch, an atomic, vector division and
// rotation, and a float comparison.
typedef struct {
    char tag;
    int2 pair[2];
} Settings;

__attribute__((reqd_work_group_size(4, 1, 1))) kernel void mixed(global int4 *x, local int *shared,
                                                                 Settings settings, float limit) {
    local int table[4];
    int own[40];
    size_t id = get_local_id(0);
    int4 value = rotate(x[id] / x[1], x[2]);
    own[value.x] = settings.pair[value.y].x++ << value.z;
    int old = atomic_add(&table[1], value.w);
    barrier(CLK_LOCAL_MEM_FENCE);
    switch (settings.tag) {
    case 1:
        shared[id] = own[old];
        break;
    case 5:
        x[get_global_id(0)] = value.wzyx + (table[id] < limit);
    }
}
