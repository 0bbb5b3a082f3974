/* GPT-2's forward pass. Each exported function is a kernel; where it has many groups, its last
   parameter is the group's index.

   Decoding reads every weight once for each token, so it is bound by memory. Every matrix is
   therefore stored as panels of PANEL columns, [panel][depth][PANEL]: a group streams one
   contiguous panel and keeps its sums in registers. The KV cache has the same layout, so one inner
   loop serves the linear layers, attention and the logits. Rows of activations, biases and gains
   are padded with zeros to whole panels, so vector code needs no tails. */
#include <math.h>
#include <stdint.h>

/* LANES is the register width, since gcc spills wider generic vectors to the stack. TILE is how
   many rows of sums fit in the registers beside one row of weights. */
#if defined(__AVX512F__)
enum { LANES = 16, TILE = 8 };
#elif defined(__AVX__)
enum { LANES = 8, TILE = 3 };
#elif defined(__aarch64__)
enum { LANES = 4, TILE = 2 };
#else
enum { LANES = 4, TILE = 1 };
#endif

/* PANEL must equal the host's, in weights.h. */
enum { PANEL = 32, VECTORS = PANEL / LANES, CACHE_LINE = 64, PREFETCH_BYTES = 4096 };

typedef float Floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t Ints __attribute__((vector_size(LANES * sizeof(int32_t))));

typedef union {
    Floats vectors[VECTORS];
    float columns[PANEL];
} PanelRow;

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")

INLINE int64_t panels_for(int64_t columns) { return (columns + PANEL - 1) / PANEL; }
INLINE int64_t padded(int64_t columns) { return panels_for(columns) * PANEL; }

INLINE Floats splat(float x) { return (Floats){0} + x; }
INLINE Floats blend(Ints mask, Floats yes, Floats no) {
    return (Floats)((mask & (Ints)yes) | (~mask & (Ints)no));
}

INLINE float sum_lanes(Floats v) {
    float sum = 0;
    for (int i = 0; i < LANES; i++)
        sum += v[i];
    return sum;
}

/* e^x as 2^n * e^r, good to a few units in the last place. libm's is scalar. The clamp keeps later
   products away from denormals, which are slow on many CPUs. */
INLINE Floats exp_lanes(Floats x) {
    const float limit = 60, log2_e = 1.44269504f, ln2_high = 0.693359375f, ln2_low = -2.1219444e-4f;
    const float rounder = 0x1.8p23f; /* adding it leaves the nearest integer in the low bits */
    x = blend(x < -limit, splat(-limit), blend(x > limit, splat(limit), x));
    Floats shifted = x * log2_e + rounder;
    Floats n = shifted - rounder;
    Floats r = x - n * ln2_high - n * ln2_low;
    Floats series = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    series = 1 + r * (1 + r * (1.0f / 2 + r * (1.0f / 6 + r * series)));
    return series * (Floats)(((Ints)shifted - (Ints)splat(rounder) + 127) << 23);
}

/* The tanh form of GELU, using (1 + tanh(u)) / 2 = 1 / (1 + e^(-2u)). */
INLINE Floats gelu(Floats x) {
    const float sqrt_2_over_pi = 0.79788456f;
    return x / (1 + exp_lanes(-2 * sqrt_2_over_pi * (x + 0.044715f * x * x * x)));
}

/* out[r] = in[r] x panel for `rows` rows, which is a constant once inlined. */
INLINE void multiply(PanelRow *out, const float *in, int64_t stride, const PanelRow *panel,
                     int64_t depth, int rows) {
    Floats sums[TILE][VECTORS] = {0};
    for (int64_t k = 0; k < depth; k++) {
        /* With several rows there is too much arithmetic for the CPU to run its loads ahead. */
        for (unsigned line = 0; line < sizeof *panel; line += CACHE_LINE)
            __builtin_prefetch((const void *)((uintptr_t)&panel[k] + PREFETCH_BYTES + line));
        UNROLL for (int r = 0; r < rows; r++) {
            UNROLL for (int v = 0; v < VECTORS; v++) {
                sums[r][v] += in[r * stride + k] * panel[k].vectors[v];
            }
        }
    }
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < VECTORS; v++) { out[r].vectors[v] = sums[r][v]; }
    }
}

/* Multiplies as many of `rows` rows as one tile takes, and returns how many that was. */
static int multiply_tile(PanelRow *out, const float *in, int64_t stride, const PanelRow *panel,
                         int64_t depth, int64_t rows) {
    if (rows >= TILE) {
        multiply(out, in, stride, panel, depth, TILE);
        return TILE;
    }
    if (TILE > 3 && rows >= 3) {
        multiply(out, in, stride, panel, depth, 3);
        return 3;
    }
    multiply(out, in, stride, panel, depth, 1);
    return 1;
}

typedef enum { STORE, GELU, ADD } Finish;

INLINE void linear_then(Finish finish, PanelRow *out, const float *in, const PanelRow *weights,
                        const PanelRow *bias, int64_t inputs, int64_t outputs, int64_t rows,
                        int64_t panel) {
    PanelRow tile[TILE];
    int64_t stride = padded(inputs);
    for (int64_t row = 0; row < rows;) {
        int count = multiply_tile(tile, in + row * stride, stride, weights + panel * inputs, inputs,
                                  rows - row);
        for (int r = 0; r < count; r++, row++) {
            Floats *to = out[row * panels_for(outputs) + panel].vectors;
            for (int v = 0; v < VECTORS; v++) {
                Floats y = tile[r].vectors[v] + bias[panel].vectors[v];
                to[v] = finish == GELU ? gelu(y) : finish == ADD ? to[v] + y : y;
            }
        }
    }
}

/* out = in x weights + bias */
void linear(PanelRow *out, const float *in, const PanelRow *weights, const PanelRow *bias,
            int32_t inputs, int32_t outputs, int32_t rows, int64_t panel) {
    linear_then(STORE, out, in, weights, bias, inputs, outputs, rows, panel);
}

/* out = gelu(in x weights + bias) */
void linear_gelu(PanelRow *out, const float *in, const PanelRow *weights, const PanelRow *bias,
                 int32_t inputs, int32_t outputs, int32_t rows, int64_t panel) {
    linear_then(GELU, out, in, weights, bias, inputs, outputs, rows, panel);
}

/* out += in x weights + bias */
void linear_add(PanelRow *out, const float *in, const PanelRow *weights, const PanelRow *bias,
                int32_t inputs, int32_t outputs, int32_t rows, int64_t panel) {
    linear_then(ADD, out, in, weights, bias, inputs, outputs, rows, panel);
}

/* Looks up `rows` tokens from `position` on. The token table is the one packed for the logits, in
   which each token is a column. */
void embed(float *out, const int32_t *tokens, const PanelRow *token_table,
           const float *position_table, int32_t width, int32_t position, int32_t rows) {
    for (int64_t row = 0; row < rows; row++) {
        int64_t token = tokens[position + row];
        const PanelRow *panel = token_table + token / PANEL * width;
        const float *place = position_table + (position + row) * width;
        for (int64_t i = 0; i < width; i++)
            out[row * padded(width) + i] = panel[i].columns[token % PANEL] + place[i];
    }
}

/* The sum of (x - centre), or of its square, over the real columns of a row. */
INLINE float moment(const Floats *x, int64_t width, float centre, int squared) {
    Floats sums = {0};
    for (int64_t v = 0; v < width / LANES; v++)
        sums += squared ? (x[v] - centre) * (x[v] - centre) : x[v] - centre;
    float sum = sum_lanes(sums);
    for (int64_t i = 0; i < width % LANES; i++) {
        float offset = x[width / LANES][i] - centre;
        sum += squared ? offset * offset : offset;
    }
    return sum;
}

/* Runs as one group, because a row takes less time than handing it to another core. */
void layer_norm(Floats *out, const Floats *in, const Floats *gain, const Floats *bias,
                float epsilon, int32_t width, int32_t rows) {
    int64_t vectors = padded(width) / LANES;
    for (int64_t row = 0; row < rows; row++, in += vectors, out += vectors) {
        float mean = moment(in, width, 0, 0) / (float)width;
        float scale = 1 / sqrtf(moment(in, width, mean, 1) / (float)width + epsilon);
        for (int64_t v = 0; v < vectors; v++)
            out[v] = (in[v] - mean) * scale * gain[v] + bias[v];
    }
}

/* Turns `count` scores into e^(scale * (score - top)), and returns their sum. */
static float exponentiate(PanelRow *scores, int64_t count, float scale) {
    for (int64_t i = count; i < padded(count); i++)
        scores[i / PANEL].columns[i % PANEL] = -INFINITY;
    Floats *lanes = (Floats *)scores;
    int64_t vectors = padded(count) / LANES;

    Floats tops = lanes[0];
    for (int64_t v = 1; v < vectors; v++)
        tops = blend(lanes[v] > tops, lanes[v], tops);
    float top = tops[0];
    for (int i = 1; i < LANES; i++)
        top = tops[i] > top ? tops[i] : top;

    Floats sums = {0};
    for (int64_t v = 0; v < vectors; v++) {
        lanes[v] = exp_lanes((lanes[v] - top) * scale);
        sums += lanes[v];
    }
    return sum_lanes(sums);
}

/* One head's part of the cache. Keys have a column for each position, values a row. */
typedef struct {
    PanelRow *keys, *values;
    int64_t size, capacity;
} Head;

static void store_kv(Head head, const float *key, const float *value, int64_t position) {
    for (int64_t i = 0; i < head.size; i++) {
        head.keys[position / PANEL * head.size + i].columns[position % PANEL] = key[i];
        head.values[i / PANEL * head.capacity + position].columns[i % PANEL] = value[i];
    }
}

static void attend(Head head, float *out, const float *query, PanelRow *scores, int64_t count) {
    for (int64_t p = 0; p < panels_for(count); p++)
        multiply(&scores[p], query, 0, head.keys + p * head.size, head.size, 1);
    float total = exponentiate(scores, count, 1 / sqrtf((float)head.size));
    for (int64_t p = 0; p < panels_for(head.size); p++) {
        PanelRow mixed;
        multiply(&mixed, (const float *)scores, 0, head.values + p * head.capacity, count, 1);
        for (int64_t i = p * PANEL; i < head.size && i < (p + 1) * PANEL; i++)
            out[i] = mixed.columns[i % PANEL] / total;
    }
}

/* Adds `rows` keys and values to the cache, and computes causal attention for each row.
   For each head, `scores` holds `capacity` floats, a multiple of PANEL, and `cache` holds
   capacity * (head_size + padded(head_size)). */
void attention(float *out, const float *qkv, PanelRow *cache, PanelRow *scores, int32_t width,
               int32_t head_size, int32_t capacity, int32_t position, int32_t rows, int64_t index) {
    int64_t panels = capacity / PANEL;
    PanelRow *keys = cache + index * panels * (head_size + padded(head_size));
    Head head = {keys, keys + panels * head_size, head_size, capacity};
    for (int64_t row = 0; row < rows; row++) {
        const float *query = qkv + row * padded(3 * width) + index * head_size;
        store_kv(head, query + width, query + 2 * width, position + row);
        attend(head, out + row * padded(width) + index * head_size, query, scores + index * panels,
               position + row + 1);
    }
}

/* A token, or -1 where every logit was NaN. */
typedef struct {
    float logit;
    int32_t token;
} Candidate;

/* Computes one panel of logits and keeps only its best. The lowest id wins a tie. */
void best_in_panel(Candidate *candidates, const float *in, const PanelRow *token_table,
                   int32_t width, int32_t vocab, int64_t panel) {
    PanelRow logits;
    multiply(&logits, in, 0, token_table + panel * width, width, 1);
    Candidate best = {-INFINITY, -1};
    for (int64_t i = 0; i < PANEL && panel * PANEL + i < vocab; i++)
        if (logits.columns[i] > best.logit)
            best = (Candidate){logits.columns[i], (int32_t)(panel * PANEL + i)};
    candidates[panel] = best;
}

/* Makes the best candidate the token after `position`. */
void append_best(int32_t *tokens, const Candidate *candidates, int32_t count, int32_t position) {
    Candidate best = candidates[0];
    for (int32_t i = 1; i < count; i++)
        if (candidates[i].logit > best.logit)
            best = candidates[i];
    tokens[position + 1] = best.token;
}
