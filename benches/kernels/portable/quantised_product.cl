// A matrix of 4-bit weights times a vector, with a group for each row.
#define WEIGHTS 32
#define GROUP 64

// `scale` holds the bits of a half. Byte i has weight i in its low bits and i + 16 in its high.
typedef struct {
    ushort scale;
    uchar nibbles[WEIGHTS / 2];
} Block;

float block_product(global const Block *block, global const float *x) {
    float sum = 0;
    for (int i = 0; i < WEIGHTS / 2; i++) {
        uchar both = block->nibbles[i];
        sum += ((both & 15) - 8) * x[i] + ((both >> 4) - 8) * x[i + WEIGHTS / 2];
    }
    return sum * vload_half(0, (global const half *)&block->scale);
}

kernel void quantised_product(global float *out, global const Block *matrix, global const float *x,
                              int columns) {
    local float partial[GROUP];
    const int row = get_group_id(0), me = get_local_id(0), blocks = columns / WEIGHTS;
    float sum = 0;
    for (int i = me; i < blocks; i += GROUP)
        sum += block_product(&matrix[row * blocks + i], x + i * WEIGHTS);
    partial[me] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = GROUP / 2; step > 0; step >>= 1) {
        if (me < step)
            partial[me] += partial[me + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0)
        out[row] = partial[0];
}
