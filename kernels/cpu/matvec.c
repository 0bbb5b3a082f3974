/* tgk_linear for a few rows of input and packed weights, in one launch.

   The time goes to reading the weights, and a core reads fastest from several places at once. So a
   group splits its range of panels into STREAMS runs, and multiplies one panel of each run at the
   same time. Each group also normalises and rounds the input for itself, which is quicker than a
   launch of its own.

   Macros: DEPTH, the length of a row; NORM; ACTIVATION; GATED; and TYPE0 to TYPE2, the types of the
   matrices, which are TGK_NONE for those that are absent. */
#include "finish.h"
#include "normalise.h"
#include "weights.h"

/* Prefetching further ahead than this is slower, as it disturbs the CPU's own prefetcher. */
enum { STREAMS = 4, PREFETCH_BYTES = 512 };

enum { MAX_ROWS = 8 }; /* MATVEC_ROWS in host/cpu_linear.c */

typedef struct {
    const float *floats;
    const InputBlock *blocks;
    Index rows;
} Input;

typedef struct {
    tgk_type type;
    const char *weights;
    Output output; /* the first row; the others follow it with no gaps */
} Product;

/* The work on one panel. */
typedef struct {
    PanelFloats sums[MAX_ROWS];
    const char *weights;
    const Product *product;
    Index first; /* the panel's first row in its matrix */
} Stream;

INLINE void prefetch(const char *from, int ahead, int bytes) {
    UNROLL for (int at = 0; at < bytes; at += CACHE_LINE) {
        __builtin_prefetch((const void *)((uintptr_t)from + ahead + at));
    }
}

INLINE void add_floats(tgk_type type, Stream *stream, const Input *in, Index k, int count) {
    const int bytes = TGK_BLOCK_BYTES(type) * LANES;
    const char *from = stream->weights + k * PANEL_VECTORS * bytes;
    prefetch(from, PREFETCH_BYTES, count * PANEL_VECTORS * bytes);
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        Floats weights[8];
        UNROLL for (int i = 0; i < count; i++) {
            weights[i] = load(type, from + (i * PANEL_VECTORS + v) * bytes);
        }
        NO_UNROLL for (Index m = 0; m < in->rows; m++) {
            const float *x = in->floats + m * DEPTH + k;
            Floats sum = weights[0] * x[0];
            UNROLL for (int i = 1; i < count; i++) { sum += weights[i] * x[i]; }
            stream->sums[m].vectors[v] += sum;
        }
    }
}

INLINE void multiply_floats(tgk_type type, Stream *const *streams, int count, const Input *in) {
    NO_UNROLL for (Index k = 0; k + 8 <= DEPTH; k += 8) {
        NO_UNROLL for (int s = 0; s < count; s++) { add_floats(type, streams[s], in, k, 8); }
    }
    for (int s = 0; DEPTH % 8 && s < count; s++)
        add_floats(type, streams[s], in, DEPTH / 8 * 8, DEPTH % 8);
}

/* Multiplies by weights 32 * j and on of the block that starts at input block `k`. */
INLINE void add_quantised(tgk_type type, Stream *stream, const Input *in, Index k, int j) {
    const int steps = TGK_BLOCK_LENGTH(type) / 32, bytes = TGK_BLOCK_BYTES(type) * PANEL;
    const char *block = stream->weights + k / steps * bytes;
    /* The fields of a long block are not read in order, so the whole block must come early. */
    prefetch(block + j * bytes / steps, steps > 1 ? bytes : PREFETCH_BYTES, bytes / steps);
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        Weights weights;
        decode(type, &weights, block, v, j);
        NO_UNROLL for (Index m = 0; m < in->rows; m++) {
            multiply_weights(type, &stream->sums[m].vectors[v], &weights, 1,
                             &in->blocks[m * (DEPTH / 32) + k + j], 0, 1);
        }
    }
}

INLINE void multiply_quantised(tgk_type type, Stream *const *streams, int count, const Input *in) {
    const int steps = TGK_BLOCK_LENGTH(type) / 32;
    NO_UNROLL for (Index k = 0; k < DEPTH / 32; k += steps) {
        UNROLL for (int j = 0; j < steps; j++) {
            NO_UNROLL for (int s = 0; s < count; s++) { add_quantised(type, streams[s], in, k, j); }
        }
    }
}

/* Computes the sums of the streams that have this type. One row has a loop of its own. */
INLINE void multiply(tgk_type type, Stream *streams, int count, const Input *in) {
    Stream *chosen[STREAMS];
    int chosen_count = 0;
    for (int s = 0; s < count; s++)
        if (streams[s].product->type == type)
            chosen[chosen_count++] = &streams[s];
    const Input one_row = {in->floats, in->blocks, 1};
    if (chosen_count == 0)
        return;
    if (TGK_IS_QUANTISED(type) && in->rows == 1)
        multiply_quantised(type, chosen, chosen_count, &one_row);
    else if (TGK_IS_QUANTISED(type))
        multiply_quantised(type, chosen, chosen_count, in);
    else if (in->rows == 1)
        multiply_floats(type, chosen, chosen_count, &one_row);
    else
        multiply_floats(type, chosen, chosen_count, in);
}

INLINE void start_stream(Stream *stream, const Product *product, Index panel, Index rows) {
    const Index bytes = product->type == TYPE0   ? TGK_ROW_BYTES(TYPE0, DEPTH)
                        : product->type == TYPE1 ? TGK_ROW_BYTES(TYPE1, DEPTH)
                                                 : TGK_ROW_BYTES(TYPE2, DEPTH);
    stream->weights = product->weights + panel * PANEL * bytes;
    stream->product = product;
    stream->first = panel * PANEL;
    UNROLL for (Index m = 0; m < MAX_ROWS; m++) {
        if (m < rows)
            stream->sums[m] = (PanelFloats){0};
    }
}

/* A group's panels, which are numbered through all the products. */
typedef struct {
    Index first, end, run;
} Range;

/* Starts panel `step` of each run, and returns the number of streams. A gate takes two for each. */
INLINE int start_streams(Stream *streams, const Product *products, Range range, Index step,
                         Index rows) {
    int count = 0;
    NO_UNROLL for (Index p = range.first + step; p < range.end; p += range.run) {
        const Product *product = products;
        Index panel = p;
        while (panel * PANEL >= product->output.length)
            panel -= divide_up(product++->output.length, PANEL);
        start_stream(&streams[count++], product, panel, rows);
        if (GATED)
            start_stream(&streams[count++], product + 1, panel, rows);
    }
    return count;
}

INLINE void finish_row(const Stream *stream, Index m) {
    Output output = stream->product->output;
    output.out += m * output.length;
    output.residual = output.residual ? output.residual + m * output.length : 0;
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        const Index i = stream->first + v * LANES;
        Floats x = activate(ACTIVATION, &output, i, stream->sums[m].vectors[v]);
        if (GATED)
            x *=
                activate(TGK_IDENTITY, &stream[1].product->output, i, stream[1].sums[m].vectors[v]);
        write_output(&output, i, x);
    }
}

#define PRODUCT_PARAMETERS(n)                                                                      \
    const char *weights##n, float *out##n, const float *bias##n, const float *residual##n,         \
        Index length##n
#define PRODUCT(n)                                                                                 \
    {                                                                                              \
        TYPE##n, weights##n, { out##n, bias##n, residual##n, length##n }                           \
    }

void matvec(const float *in, Index rows, const float *gain, const float *norm_bias, float epsilon,
            PRODUCT_PARAMETERS(0), PRODUCT_PARAMETERS(1), PRODUCT_PARAMETERS(2), Index groups,
            Index group) {
    const Product products[] = {PRODUCT(0), PRODUCT(1), PRODUCT(2)};
    const Index panels = divide_up(length0, PANEL) + (GATED ? 0 : divide_up(length1, PANEL)) +
                         divide_up(length2, PANEL);
    Range range = {panels * group / groups, panels * (group + 1) / groups, 0};
    range.run = divide_up(range.end - range.first, GATED ? STREAMS / 2 : STREAMS);
    Stream streams[STREAMS];
    for (int s = start_streams(streams, products, range, 0, 0); s-- > 0;)
        prefetch(streams[s].weights, 0, PREFETCH_BYTES);

    float normalised[NORM ? rows * DEPTH : 1];
    InputBlock blocks[rows * DEPTH / 32 + 1];
    const Input input = {NORM ? normalised : in, blocks, rows};
    for (Index m = 0; NORM && m < rows; m++)
        normalise(NORM, normalised + m * DEPTH, in + m * DEPTH, DEPTH, gain, norm_bias, epsilon);
    if (TGK_IS_QUANTISED(TYPE0) || TGK_IS_QUANTISED(TYPE1) || TGK_IS_QUANTISED(TYPE2))
        quantise_row(blocks, input.floats, rows * DEPTH);

    for (Index step = 0; step < range.run; step++) {
        const int count = start_streams(streams, products, range, step, rows);
        multiply(TYPE0, streams, count, &input);
        if (TYPE1 && TYPE1 != TYPE0)
            multiply(TYPE1, streams, count, &input);
        if (TYPE2 && TYPE2 != TYPE0 && TYPE2 != TYPE1)
            multiply(TYPE2, streams, count, &input);
        for (int s = 0; s < count; s += GATED ? 2 : 1)
            NO_UNROLL for (Index m = 0; m < rows; m++) { finish_row(&streams[s], m); }
    }
}
