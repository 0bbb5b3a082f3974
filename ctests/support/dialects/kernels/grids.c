// Kernels that record which groups and work-items ran. They add to their output, so running twice
// is detected.

KERNEL mark_groups(GLOBAL u32 *cells, u32 width, u32 height GROUP_PARAMETERS) {
    u32 x = GROUP(0), y = GROUP(1), z = GROUP(2);
    cells[(z * height + y) * width + x] += 1 + x + (y << 10) + (z << 20);
}

KERNEL mark_items(GLOBAL u32 *cells GROUP_PARAMETERS) {
    u32 item = GROUP(0) * ITEMS(0) + ITEM(0);
    cells[item] += 1 + item;
}

// Every sixteenth group has thousands of times the work of the others.
KERNEL uneven(GLOBAL u32 *cells, u32 long_rounds GROUP_PARAMETERS) {
    u32 state = GROUP(0), rounds = GROUP(0) % 16 ? 1 : long_rounds;
    for (u32 i = 0; i < rounds; i++) {
        state = state * 1664525u + 1013904223u;
    }
    cells[GROUP(0)] += state;
}

// Reads what a different group of the previous launch wrote.
KERNEL rotate_cells(GLOBAL u32 *to, GLOBAL const u32 *from, u32 count GROUP_PARAMETERS) {
    to[GROUP(0)] = from[(GROUP(0) + count / 2 + 1) % count] + 1;
}
