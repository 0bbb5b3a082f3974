/* tgk_linear for one row of input and packed weights, in one launch.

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

typedef struct {
    const float *floats;
    const InputBlock *blocks;
} Input;

typedef struct {
    tgk_type type;
    const char *weights;
    Output output;
} Product;

/* The work on one panel. */
typedef struct {
    PanelFloats sums;
    const char *weights;
    const Product *product;
    Index first_row;
} Stream;

INLINE void prefetch(const char *from, int ahead, int bytes) {
    UNROLL for (int at = 0; at < bytes; at += CACHE_LINE) {
        __builtin_prefetch((const void *)((uintptr_t)from + ahead + at));
    }
}

INLINE void add_floats(tgk_type type, Stream *stream, const float *in, Index k, int count) {
    const int bytes = TGK_BLOCK_BYTES(type) * LANES;
    const char *from = stream->weights + k * PANEL_VECTORS * bytes;
    prefetch(from, PREFETCH_BYTES, count * PANEL_VECTORS * bytes);
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        Floats sum = {0};
        UNROLL for (int i = 0; i < count; i++) {
            sum += load(type, from + (i * PANEL_VECTORS + v) * bytes) * in[k + i];
        }
        stream->sums.vectors[v] += sum;
    }
}

INLINE void multiply_floats(tgk_type type, Stream *const *streams, int count, const float *in) {
    enum { STEP = 8 };
    NO_UNROLL for (Index k = 0; k + STEP <= DEPTH; k += STEP) {
        NO_UNROLL for (int s = 0; s < count; s++) { add_floats(type, streams[s], in, k, STEP); }
    }
    for (int s = 0; DEPTH % STEP && s < count; s++)
        add_floats(type, streams[s], in, DEPTH / STEP * STEP, DEPTH % STEP);
}

INLINE void multiply_quantised(tgk_type type, Stream *const *streams, int count,
                               const InputBlock *in) {
    const int steps = TGK_BLOCK_LENGTH(type) / 32, bytes = TGK_BLOCK_BYTES(type) * PANEL;
    NO_UNROLL for (Index k = 0, at = 0; k < DEPTH / 32; k += steps, at += bytes) {
        UNROLL for (int j = 0; j < steps; j++) {
            NO_UNROLL for (int s = 0; s < count; s++) {
                const char *block = streams[s]->weights + at;
                /* The fields of a long block are not read in order, so all must come early. */
                prefetch(block + j * bytes / steps, steps > 1 ? bytes : PREFETCH_BYTES,
                         bytes / steps);
                UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
                    Weights weights;
                    decode(type, &weights, block, v, j);
                    multiply_weights(type, &streams[s]->sums.vectors[v], &weights, 1, &in[k + j], 0,
                                     1);
                }
            }
        }
    }
}

/* Computes the sums of the streams that have this type. */
INLINE void multiply(tgk_type type, Stream *streams, int count, const Input *in) {
    Stream *chosen[STREAMS];
    int chosen_count = 0;
    for (int s = 0; s < count; s++)
        if (streams[s].product->type == type)
            chosen[chosen_count++] = &streams[s];
    if (chosen_count && TGK_IS_QUANTISED(type))
        multiply_quantised(type, chosen, chosen_count, in->blocks);
    else if (chosen_count)
        multiply_floats(type, chosen, chosen_count, in->floats);
}

INLINE Stream start_stream(const Product *product, Index panel) {
    const Index bytes = product->type == TYPE0   ? TGK_ROW_BYTES(TYPE0, DEPTH)
                        : product->type == TYPE1 ? TGK_ROW_BYTES(TYPE1, DEPTH)
                                                 : TGK_ROW_BYTES(TYPE2, DEPTH);
    return (Stream){.weights = product->weights + panel * PANEL * bytes,
                    .product = product,
                    .first_row = panel * PANEL};
}

/* Starts the panels `first`, `first + run` and so on, before `end`, and returns how many streams
   that makes. Panels are numbered through all the products. A gate takes two streams for each. */
INLINE int start_streams(Stream *streams, const Product *products, Index first, Index run,
                         Index end) {
    int count = 0;
    NO_UNROLL for (Index p = first; p < end; p += run) {
        const Product *product = products;
        Index panel = p;
        while (panel * PANEL >= product->output.length)
            panel -= divide_up(product++->output.length, PANEL);
        streams[count++] = start_stream(product, panel);
        if (GATED)
            streams[count++] = start_stream(product + 1, panel);
    }
    return count;
}

INLINE void finish_stream(const Stream *stream) {
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        const Index i = stream->first_row + v * LANES;
        Floats x = activate(ACTIVATION, &stream->product->output, i, stream->sums.vectors[v]);
        if (GATED)
            x *= activate(TGK_IDENTITY, &stream[1].product->output, i, stream[1].sums.vectors[v]);
        write_output(&stream->product->output, i, x);
    }
}

#define PRODUCT_PARAMETERS(n)                                                                      \
    const char *weights##n, float *out##n, const float *bias##n, const float *residual##n,         \
        Index length##n
#define PRODUCT(n)                                                                                 \
    {                                                                                              \
        TYPE##n, weights##n, { out##n, bias##n, residual##n, length##n }                           \
    }

void matvec(const float *in, const float *gain, const float *norm_bias, float epsilon,
            PRODUCT_PARAMETERS(0), PRODUCT_PARAMETERS(1), PRODUCT_PARAMETERS(2), Index groups,
            Index group) {
    const Product products[] = {PRODUCT(0), PRODUCT(1), PRODUCT(2)};
    const Index panels = divide_up(length0, PANEL) + (GATED ? 0 : divide_up(length1, PANEL)) +
                         divide_up(length2, PANEL);
    const Index first = panels * group / groups, end = panels * (group + 1) / groups;
    const Index run = divide_up(end - first, GATED ? STREAMS / 2 : STREAMS);
    Stream streams[STREAMS];
    for (int s = start_streams(streams, products, first, run, end); s-- > 0;)
        prefetch(streams[s].weights, 0, PREFETCH_BYTES);

    float normalised[NORM ? DEPTH : 1];
    InputBlock blocks[DEPTH / 32 + 1];
    const Input input = {NORM ? normalised : in, blocks};
    if (NORM)
        normalise(NORM, normalised, in, DEPTH, gain, norm_bias, epsilon);
    if (TGK_IS_QUANTISED(TYPE0) || TGK_IS_QUANTISED(TYPE1) || TGK_IS_QUANTISED(TYPE2))
        quantise_row(blocks, input.floats, DEPTH);

    for (Index p = first; p < first + run; p++) {
        const int count = start_streams(streams, products, p, run, end);
        multiply(TYPE0, streams, count, &input);
        if (TYPE1 && TYPE1 != TYPE0)
            multiply(TYPE1, streams, count, &input);
        if (TYPE2 && TYPE2 != TYPE0 && TYPE2 != TYPE1)
            multiply(TYPE2, streams, count, &input);
        for (int s = 0; s < count; s += GATED ? 2 : 1)
            finish_stream(&streams[s]);
    }
}
