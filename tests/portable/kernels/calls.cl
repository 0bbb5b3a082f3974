// Functions that stay calls, with each kind of parameter and result.

#define CALLED __attribute__((noinline))

typedef struct {
    int values[9];
} Nine;

constant int TABLE[4] = {1, 10, 100, 1000};

CALLED Nine count_from(int first) {
    Nine nine;
    for (int i = 0; i < 9; i++)
        nine.values[i] = first + i;
    return nine;
}

inline CALLED int pick(Nine nine, int index) { return nine.values[index] + TABLE[index % 4]; }

// Every call passes the same `__local` variable, which the optimiser must not move in here.
static CALLED void put(local int *cells, int index, int value) { cells[index] = value; }

CALLED float4 scale(float4 v, char by, int *count) {
    ++*count;
    return v * by;
}

// These two ask in vain, because they use the work-item's id and a barrier.
CALLED int mirrored(void) { return 7 - get_local_id(0); }
CALLED int exchange(local int *cells) {
    barrier(CLK_LOCAL_MEM_FENCE);
    return cells[mirrored()];
}

kernel void calls(global int *out) {
    local int cells[8];
    int i = get_local_id(0), count = 0;
    put(cells, i, pick(count_from(out[get_global_id(0)]), i));
    int other = exchange(cells);
    float4 scaled = scale(scale((float4)(0, 1, 2, other), -2, &count), -1, &count);
    out[get_global_id(0)] = scaled.w + count;
}
