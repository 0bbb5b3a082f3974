// Kernels for the languages whose groups have work-items, and which take structs by value.

KERNEL mark_items_3d(GLOBAL u32 *cells, u32 width, u32 height) {
    u32 x = GROUP(0) * ITEMS(0) + ITEM(0), y = GROUP(1) * ITEMS(1) + ITEM(1);
    u32 z = GROUP(2) * ITEMS(2) + ITEM(2);
    cells[(z * height + y) * width + x] += 1 + ITEM(0) + (ITEM(1) << 8) + (ITEM(2) << 16);
}

KERNEL sum_groups_of_32(GLOBAL u32 *sums, GLOBAL const u32 *values) {
    SHARED u32 partial[32];
    partial[ITEM(0)] = values[GROUP(0) * 32 + ITEM(0)];
    for (u32 step = 16; step > 0; step /= 2) {
        BARRIER();
        if (ITEM(0) < step) {
            partial[ITEM(0)] += partial[ITEM(0) + step];
        }
    }
    if (ITEM(0) == 0) {
        sums[GROUP(0)] = partial[0];
    }
}

typedef struct {
    u8 tag;
    i64 wide;
    i32 last[3];
} record;

KERNEL unpack(GLOBAL i64 *out, i8 before, record r, i32 after) {
    out[0] = before;
    out[1] = r.tag;
    out[2] = r.wide;
    out[3] = r.last[2];
    out[4] = after;
}
