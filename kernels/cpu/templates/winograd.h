/* A 3x3 convolution with a stride of 1, by Winograd's F(4x4, 3x3), as Lavin and Gray describe it.

   The image is cut into *squares* of 4x4 outputs. Transforming a square's 6x6 inputs turns the
   convolution into 36 matrix products, with a quarter of the multiplications. Each group takes
   BLOCK_SQUARES squares and BLOCK_COLUMNS output channels.

   It needs CHANNELS, a multiple of 16; HEIGHT and BREADTH, the size of the output; IMAGES;
   input_pixel(ARGUMENTS, image, y, x), counted from the padding's corner; and WEIGHTS, which has 36
   transformed matrices in strips for each block of columns. */
#pragma once

#include "strips.h"

INLINE void transform_inputs(Floats *x, int step) {
    const Floats a = x[4 * step] - 4 * x[2 * step], b = x[3 * step] - 4 * x[step];
    const Floats c = x[4 * step] - x[2 * step], d = 2 * (x[3 * step] - x[step]);
    x[0] = 4 * x[0] - 5 * x[2 * step] + x[4 * step];
    x[5 * step] = 4 * x[step] - 5 * x[3 * step] + x[5 * step];
    x[step] = a + b;
    x[2 * step] = a - b;
    x[3 * step] = c + d;
    x[4 * step] = c - d;
}

/* Leaves four outputs in place of the first four of six sums. */
INLINE void transform_sums(Floats *x, int step) {
    const Floats a = x[step] + x[2 * step], b = x[step] - x[2 * step];
    const Floats c = x[3 * step] + x[4 * step], d = x[3 * step] - x[4 * step];
    x[0] += a + c;
    x[step] = b + 2 * d;
    x[2 * step] = a + 4 * c;
    x[3 * step] = b + 8 * d + x[5 * step];
}

typedef struct {
    Index image, y, x;
} Square;

INLINE Square square_at(PARAMETERS, Index number) {
    const Index across = divide_up(BREADTH, 4), down = divide_up(HEIGHT, 4);
    return (Square){number / across / down, number / across % down * 4, number % across * 4};
}

/* A cache line after each matrix keeps the 36 from competing for the same sets of the cache. */
enum {
    INPUT_STRIDE = BLOCK_SQUARES * CHANNELS + CACHE_LINE / 4,
    SUM_STRIDE = BLOCK_SQUARES * BLOCK_COLUMNS + CACHE_LINE / 4
};

INLINE void read_square(PARAMETERS, float *inputs, Square square) {
    const float *pixels[36];
    for (int i = 0; i < 36; i++)
        pixels[i] = input_pixel(ARGUMENTS, square.image, square.y + i / 6, square.x + i % 6);
    NO_UNROLL for (Index c = 0; c < CHANNELS; c += LANES) {
        Floats x[36];
        NO_UNROLL for (int i = 0; i < 36; i += 6) {
            UNROLL for (int j = 0; j < 6; j++) { x[i + j] = load(TGK_F32, pixels[i + j] + c); }
            transform_inputs(x + i, 1);
        }
        NO_UNROLL for (int j = 0; j < 6; j++) {
            Floats column[6];
            UNROLL for (int i = 0; i < 6; i++) { column[i] = x[6 * i + j]; }
            transform_inputs(column, 1);
            UNROLL for (int i = 0; i < 6; i++) {
                store(TGK_F32, inputs + (6 * i + j) * INPUT_STRIDE + c, column[i]);
            }
        }
    }
}

INLINE void write_square(PARAMETERS, const float *sums, Square square, Index first, Index columns) {
    _Alignas(CACHE_LINE) float outputs[16][BLOCK_COLUMNS];
    NO_UNROLL for (Index c = 0; c < columns; c += LANES) {
        Floats x[36];
        UNROLL for (int j = 0; j < 6; j++) {
            UNROLL for (int i = j; i < 36; i += 6) {
                x[i] = load(TGK_F32, sums + i * SUM_STRIDE + c);
            }
            transform_sums(x + j, 6);
        }
        UNROLL for (int i = 0; i < 4; i++) {
            transform_sums(x + 6 * i, 1);
            UNROLL for (int j = 0; j < 4; j++) {
                store(TGK_F32, outputs[4 * i + j] + c, x[6 * i + j]);
            }
        }
    }
    NO_UNROLL for (int i = 0; i < 16; i++) {
        const Index y = square.y + i / 4, x = square.x + i % 4;
        if (y < HEIGHT && x < BREADTH)
            finish(ARGUMENTS, (square.image * HEIGHT + y) * BREADTH + x, first, columns,
                   outputs[i]);
    }
}

void ENTRY(PARAMETERS, Index block_squares, Index column_block, Index square_block) {
    const Index all_squares = IMAGES * divide_up(HEIGHT, 4) * divide_up(BREADTH, 4);
    const Index start = square_block * block_squares,
                squares = smaller(block_squares, all_squares - start);
    const Index first = column_block * BLOCK_COLUMNS,
                columns = smaller(BLOCK_COLUMNS, COLUMNS - first);
    _Alignas(CACHE_LINE) float inputs[36 * INPUT_STRIDE], sums[36 * SUM_STRIDE];
    NO_UNROLL for (Index s = 0; s < squares; s++) {
        read_square(ARGUMENTS, inputs + s * CHANNELS, square_at(ARGUMENTS, start + s));
    }
    NO_UNROLL for (Index i = 0; i < 36; i++) {
        const float *in[BLOCK_SQUARES];
        for (Index s = 0; s < BLOCK_SQUARES; s++)
            in[s] = inputs + i * INPUT_STRIDE + s * CHANNELS;
        const float *strips = WEIGHTS + (column_block * 36 + i) * CHANNELS * BLOCK_COLUMNS;
        NO_UNROLL for (Index n = 0; n < columns; n += WIDTH) {
            const Operands operands = {in, 0, 0, 1, CHANNELS, strips + n * CHANNELS};
            multiply_strips(sums + i * SUM_STRIDE + n, BLOCK_COLUMNS, operands, squares);
        }
    }
    NO_UNROLL for (Index s = 0; s < squares; s++) {
        write_square(ARGUMENTS, sums + s * BLOCK_COLUMNS, square_at(ARGUMENTS, start + s), first,
                     columns);
    }
}
