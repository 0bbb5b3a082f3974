// The cases, each after its reference. Items share kernel variants where they can, since compiling
// takes most of the time.

#include <dlfcn.h>
#include <float.h>

#include "../../kernels/host/program.h"
#include "tensors.h"

static const tgk_type weight_types[] = {TGK_Q8_0, TGK_F16,  TGK_Q4_0, TGK_Q5_K, TGK_Q6_K,
                                        TGK_Q4_K, TGK_BF16, TGK_F32,  TGK_Q5_0};

// A few roundings of F32, relative to the size of the terms.
static const double accuracy = 2e-6;

static Expected near(double value) { return (Expected){value, accuracy * (1 + fabs(value))}; }

static Place along(Place p, int64_t i0) { return (Place){i0, p.i1, p.i2, p.i3}; }

static tgk_tensor like(tgk_type type, const tgk_tensor *t) {
    return tensor(type, t->shape[0], t->shape[1], t->shape[2], t->shape[3]);
}

static tgk_tensor rows_of(tgk_tensor t, int64_t first, int64_t count) {
    t.offset += first * t.stride[1];
    t.shape[1] = count;
    return t;
}

// Where a tensor with fewer heads or batches than `whole` keeps the row for `p`.
static Place shared(const tgk_tensor *part, const tgk_tensor *whole, Place p, int64_t i0,
                    int64_t row) {
    return (Place){i0, row, p.i2 / (whole->shape[2] / part->shape[2]),
                   p.i3 / (whole->shape[3] / part->shape[3])};
}

static double apply(tgk_function function, double x, double p, double q) {
    switch (function) {
    case TGK_AFFINE:
        return x * p + q;
    case TGK_CLAMP:
        return fmin(fmax(x, p), q);
    case TGK_SQUARE:
        return x * x;
    case TGK_SQRT:
        return sqrt(x);
    case TGK_RELU:
        return fmax(x, 0);
    case TGK_SIGMOID:
        return 1 / (1 + exp(-x));
    case TGK_TANH:
        return tanh(x);
    case TGK_SILU:
        return x / (1 + exp(-x));
    case TGK_GELU:
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    case TGK_GELU_QUICK:
        return x / (1 + exp(-1.702 * x));
    default:
        return x;
    }
}

// ---- Matrix products ----

enum { DEPTH = 512, COLUMNS = 37 };

static void read_normalised(double *x, const tgk_tensor *in, Place p, const tgk_normalisation *n) {
    const double length = (double)in->shape[0];
    double mean = 0, variance = 0;
    ALONG_ROW(p, *in) { mean += x[p.i0] = get(in, p); }
    mean = n->kind == TGK_LAYER_NORM ? mean / length : 0;
    ALONG_ROW(p, *in) { variance += (x[p.i0] - mean) * (x[p.i0] - mean) / length; }
    for (int i = 0; n->kind && i < length; i++) {
        x[i] = (x[i] - mean) / sqrt(variance + n->epsilon) * get(&n->gain, along(p, i)) +
               get(&n->bias, along(p, i));
    }
}

// Rounds a block to 8 bits. An element that is almost halfway may go either way.
static void round_block(double *x, double *errors) {
    double step = 0;
    for (int i = 0; i < 32; i++) {
        step = fmax(step, fabs(x[i]) / 127);
    }
    for (int i = 0; i < 32; i++) {
        const double code = rint(x[i] / step);
        errors[i] = fabs(x[i] / step - code) > 0.4999 ? step : 0;
        x[i] = code * step;
    }
}

// Sets each result to the dot product plus the bias.
static void multiply(Expected *e, const tgk_linear_op *op, const tgk_product *product) {
    const tgk_tensor *weights = &product->weights;
    const int64_t *n = weights->shape;
    double *all = scratch(n[0] * n[1] * n[2] * n[3] * sizeof *all), *next = all;
    EACH(p, *weights) { *next++ = get(weights, p); }
    EACH_ROW(p, product->out) {
        double x[DEPTH], errors[DEPTH] = {0};
        read_normalised(x, &op->in, p, &op->norm);
        for (int i = 0; TGK_IS_QUANTISED(weights->type) && i < n[0]; i += 32) {
            round_block(x + i, errors + i);
        }
        const Place batch = shared(weights, &op->in, p, 0, 0);
        const double *w = all + (batch.i3 * n[2] + batch.i2) * n[1] * n[0];
        ALONG_ROW(p, product->out) {
            *e = near(get(&product->bias, p));
            for (int i = 0; i < n[0]; i++, w++) {
                e->value += *w * x[i];
                e->tolerance += fabs(*w) * (accuracy * fabs(x[i]) + errors[i]);
            }
            e++;
        }
    }
}

static void add_linear(const tgk_linear_op *op) {
    CHECK_OK(tgk_linear(program, op));
    for (int i = 0; i < (op->gated ? 1 : op->count); i++) {
        const tgk_product *product = &op->products[i];
        const tgk_tensor *out = &product->out;
        Expected *e = expect(out, formatted("product %d of %d: type %d, packed %d, %d rows", i,
                                            op->count, product->weights.type,
                                            product->weights.packed, (int)out->shape[1]));
        Expected *gate = NULL;
        multiply(e, op, product);
        if (op->gated) {
            gate = scratch(out->shape[0] * out->shape[1] * sizeof *gate);
            multiply(gate, op, product + 1);
        }
        EACH(p, *out) {
            e->value = apply(op->activation, e->value, 0, 0) + get(&product->residual, p);
            if (gate) {
                e->tolerance = e->tolerance * fabs(gate->value) + gate->tolerance * fabs(e->value);
                e->value *= gate++->value;
            }
            e++->tolerance *= op->activation ? 1.2 : 1; // the activations' greatest slope
        }
    }
}

static void add_product(tgk_tensor weights, tgk_tensor in) {
    const tgk_tensor out = tensor(TGK_F32, weights.shape[1], in.shape[1], in.shape[2], in.shape[3]);
    add_linear(&(tgk_linear_op){.in = in, .count = 1, .products = {{out, .weights = weights}}});
}

// Only the padding may change, unless the caller allows more.
static tgk_tensor packed(tgk_tensor t) {
    CHECK_OK(tgk_pack(program, &t));
    allow_writes(t.offset + t.stride[2], tgk_packed_bytes(&t) - t.stride[2]);
    t.packed = true;
    return t;
}

// Indices count down from `last` in steps of 3, so the first and the last may be out of range.
static tgk_tensor indices(tgk_type type, int64_t count, int64_t last) {
    const tgk_tensor t = matrix(type, count, 1);
    EACH(p, t) { set(&t, p, (double)(last - 3 * p.i0)); }
    return t;
}

static void add_gather(tgk_tensor in) {
    const tgk_copy_rows_op op = {matrix(TGK_F32, in.shape[0], 15), in,
                                 .in_indices = indices(TGK_I32, 15, in.shape[1] + 2)};
    CHECK_OK(tgk_copy_rows(program, &op));
    Expected *e = expect(&op.out, formatted("gather from type %d", in.type));
    EACH(p, op.out) {
        const int64_t row = (int64_t)get(&op.in_indices, (Place){.i0 = p.i1});
        const bool exists = row >= 0 && row < in.shape[1];
        *e++ = near(exists ? get(&in, (Place){.i0 = p.i0, .i1 = row}) : get(&op.out, p));
    }
}

CASE(each_type_is_multiplied_gathered_and_restored_by_unpacking, 0) {
    // Rows 0 and 1 of the input round to all 127 and all -127.
    const struct {
        int first, count;
    } runs[] = {{0, 1}, {1, 1}, {2, 1}, {0, 3}, {0, 8}, {0, 9}, {0, 197}};
    for (size_t t = 0; t < COUNT(weight_types); t++) {
        const tgk_type type = weight_types[t];
        if (!sampled(t, COUNT(weight_types))) {
            continue;
        }
        const int depth = TGK_IS_FLOAT(type) ? 301 : type < TGK_Q4_K ? 288 : DEPTH;
        const tgk_tensor in = matrix(TGK_F32, depth, 197);
        tgk_tensor weights = matrix(type, depth, COLUMNS);
        EACH(p, rows_of(in, 0, 2)) { set(&in, p, p.i1 ? -1 : 1); }
        for (int row = 0; TGK_IS_QUANTISED(type) && row < 4; row++) {
            fill_codes(&weights, row, (uint8_t[]){0xff, 0x7f, 0x80, 0}[row]);
        }
        for (int pass = 0; pass < 2; pass++) {
            weights = pass ? packed(weights) : weights;
            for (size_t r = 0; r < COUNT(runs); r++) {
                add_product(weights, rows_of(in, runs[r].first, runs[r].count));
            }
        }
        add_gather(weights);
        CHECK_OK(tgk_unpack(program, &weights));
    }
    run_and_check(NULL, NULL, TG_OK);
}

CASE(batches_share_weights, NOT_IN_SAMPLES) {
    add_product(tensor(TGK_F16, 67, COLUMNS, 2, 1), tensor(TGK_F32, 67, 2, 4, 2));
    add_product(tensor(TGK_F16, 67, COLUMNS, 2, 2), tensor(TGK_F16, 67, 17, 4, 2));
    run_and_check(NULL, NULL, TG_OK);
}

static tgk_normalisation normalisation(tgk_norm_kind kind, int64_t length) {
    return (tgk_normalisation){kind, 0.01f, matrix(TGK_F32, length, 1),
                               kind == TGK_LAYER_NORM ? matrix(TGK_F32, length, 1)
                                                      : (tgk_tensor){0}};
}

static void add_fused(tgk_linear_op op, tgk_norm_kind norm, const tgk_type *types) {
    op.norm = normalisation(norm, DEPTH);
    for (int i = 0; i < op.count; i++) {
        const tgk_tensor weights = matrix(types[i], DEPTH, op.gated ? 150 : 70 - 27 * i);
        op.products[i].weights = packed(weights);
        allow_writes(weights.offset, weights.stride[2]);
        op.products[i].bias = i < 2 ? matrix(TGK_F32, weights.shape[1], 1) : (tgk_tensor){0};
    }
    for (int rows = 1; rows <= 9; rows *= 3) {
        op.in = matrix(TGK_F32, DEPTH, rows);
        for (int i = 0; i < op.count; i++) {
            tgk_product *product = &op.products[i];
            product->out = op.gated && i ? op.products[0].out
                                         : matrix(TGK_F32, product->weights.shape[1], rows);
            if (!op.gated && i > 0) {
                product->residual = i == 1 ? product->out : like(TGK_F32, &product->out);
            }
        }
        add_linear(&op);
    }
}

CASE(products_include_norms_biases_activations_residuals_and_gates, NOT_IN_SAMPLES) {
    add_fused((tgk_linear_op){.count = 2, .activation = TGK_SILU, .gated = true}, TGK_RMS_NORM,
              (tgk_type[]){TGK_Q4_K, TGK_Q4_K});
    add_fused((tgk_linear_op){.count = 3, .activation = TGK_GELU}, TGK_LAYER_NORM,
              (tgk_type[]){TGK_Q4_0, TGK_F16, TGK_Q8_0});
    for (tgk_norm_kind kind = TGK_RMS_NORM; kind <= TGK_LAYER_NORM; kind++) {
        const tgk_norm_op op = {tensor(TGK_F32, 77, 3, 2, 2), tensor(TGK_F32, 77, 3, 2, 2),
                                normalisation(kind, 77)};
        CHECK_OK(tgk_norm(program, &op));
        Expected *e = expect(&op.out, "norm");
        EACH_ROW(p, op.out) {
            double x[77];
            read_normalised(x, &op.in, p, &op.norm);
            ALONG_ROW(p, op.out) { *e++ = near(x[p.i0]); }
        }
    }
    run_and_check(NULL, NULL, TG_OK);
}

// ---- Copies and functions of elements ----

static void add_conversion(tgk_tensor in, tgk_type type) {
    const tgk_copy_rows_op op = {like(type, &in), .in = in};
    CHECK_OK(tgk_copy_rows(program, &op));
    Expected *e = expect(&op.out, formatted("type %d to type %d", in.type, type));
    EACH(p, in) { e++->value = rounded(type, get(&in, p)); }
}

CASE(every_half_converts_exactly_and_ties_round_to_even, 0) {
    for (tgk_type type = TGK_F16; type <= TGK_BF16; type++) {
        const tgk_tensor halves = matrix(type, 65537, 1), floats = matrix(TGK_F32, 65537, 4);
        EACH(p, halves) { *(uint16_t *)bytes_at(&halves, p) = (uint16_t)p.i0; }
        // The rows hold each half, the midpoint to the next, and the floats on either side of that.
        EACH(p, floats) {
            const double x = get(&halves, p), next = get(&halves, along(p, p.i0 + 1));
            const double gap = isinf(next) ? x - get(&halves, along(p, p.i0 - 1)) : next - x;
            const float tie = (float)(x + gap / 2);
            set(&floats, p, (double[]){x, tie, nextafterf(tie, 0), nextafterf(tie, 2 * tie)}[p.i1]);
        }
        // Truncating or rounding the bits of these NaNs would give infinity or zero.
        const uint32_t extremes[] = {0x7f800001, 0xffffffff, 0x7fffffff, 0x7f7fffff, 0x80000001};
        memcpy(bytes_at(&floats, (Place){.i0 = 0x7ff0, .i1 = 1}), extremes, sizeof extremes);
        add_conversion(halves, TGK_F32);
        add_conversion(floats, type);
    }
    run_and_check(NULL, NULL, TG_OK);
}

// What writing element `p` of `in` as `type` should give.
static Expected written(tgk_type type, const tgk_tensor *in, Place p) {
    double x = get(in, p), top = 0;
    if (TGK_IS_FLOAT(type)) {
        return (Expected){rounded(type, x), 0};
    }
    for (int i = 0; i < 32; i++) {
        const double other = get(in, along(p, p.i0 / 32 * 32 + i));
        top = fabs(other) > fabs(top) ? other : top;
    }
    const double codes = type == TGK_Q8_0 ? 127 : type == TGK_Q5_0 ? 16 : 8, step = top / -codes;
    x = type == TGK_Q8_0 ? x : fmin(x / step, codes - 1) * step;
    return (Expected){x, fabs(step) / 2 + fabs(top) * 0x1p-11};
}

CASE(scattered_rows_are_converted_and_others_are_kept, 0) {
    const tgk_type types[] = {TGK_Q5_0, TGK_Q8_0, TGK_Q4_0, TGK_F16};
    for (size_t t = 0; t < COUNT(types); t++) {
        const tgk_copy_rows_op op = {tensor(types[t], 288, 10, 2, 1), tensor(TGK_F32, 288, 6, 2, 1),
                                     .out_indices = indices(t % 2 ? TGK_I32 : TGK_I64, 6, 12)};
        if (sampled(t, COUNT(types))) {
            CHECK_OK(tgk_copy_rows(program, &op));
            Expected *e = expect(&op.out, formatted("scatter to type %d", types[t]));
            EACH(p, op.out) {
                const Place from = {p.i0, (12 - p.i1) / 3, p.i2, 0};
                *e++ = p.i1 % 3 ? (Expected){get(&op.out, p), 0} : written(types[t], &op.in, from);
            }
        }
    }
    run_and_check(NULL, NULL, TG_OK);
}

static void add_map(tgk_map_op op) {
    CHECK_OK(tgk_map(program, &op));
    Expected *e = expect(&op.out, formatted("map with function %d", op.function));
    EACH(p, op.out) {
        const double a = apply(op.function, get(&op.in, p), op.p, op.q), b = get(&op.other, p);
        const double x = (double[]){a + b, a - b, a * b, a / b}[op.combine];
        *e = near(x);
        e++->tolerance += op.out.type == TGK_F32 ? 0 : fabs(x) * 0x1p-11;
    }
}

static tgk_tensor transposed(tgk_tensor t) {
    const tgk_tensor old = t;
    for (int axis = 0; axis < 2; axis++) {
        t.shape[axis] = old.shape[1 - axis];
        t.stride[axis] = old.stride[1 - axis];
    }
    return t;
}

CASE(maps_apply_functions_repeat_and_transpose, 0) {
    const tgk_tensor in = tensor(TGK_F32, 35, 6, 2, 2);
    EACH(p, in) { set(&in, p, get(&in, p) * (double[]){0.1, 0.3, 1, 4, 20, 200}[p.i1]); }
    for (tgk_function function = TGK_AFFINE; function <= TGK_GELU_QUICK; function++) {
        if (sampled(function - TGK_AFFINE, TGK_GELU_QUICK)) {
            add_map((tgk_map_op){like(TGK_F32, &in), in, .function = function, -0.5f, 2});
        }
    }
    const tgk_tensor others[] = {matrix(TGK_F32, 35, 1), matrix(TGK_BF16, 7, 3),
                                 transposed(matrix(TGK_F16, 6, 35)), matrix(TGK_F32, 1, 6)};
    for (tgk_operator combine = TGK_ADD; combine <= TGK_DIVIDE; combine++) {
        if (sampled(combine, COUNT(others))) {
            const tgk_tensor out = like(combine == TGK_ADD ? TGK_F16 : TGK_F32, &in);
            add_map((tgk_map_op){out, in, others[combine], .combine = combine});
        }
    }
    add_map((tgk_map_op){tensor(TGK_F32, 131, 150, 2, 1),
                         .in = transposed(tensor(TGK_F32, 150, 131, 2, 1))});
    run_and_check(NULL, NULL, TG_OK);
}

CASE(argmax_finds_the_first_largest_and_ignores_nan, NOT_IN_SAMPLES) {
    const tgk_argmax_op op = {matrix(TGK_I32, 4, 1), matrix(TGK_F32, 301, 4)};
    EACH(p, op.in) {
        const double tied = p.i0 == 70 || p.i0 == 129 ? 2 : p.i0 % 3 ? get(&op.in, p) : NAN;
        set(&op.in, p, (double[]){tied, (double)p.i0 - 400, -INFINITY, NAN}[p.i1]);
    }
    CHECK_OK(tgk_argmax(program, &op));
    Expected *e = expect(&op.out, "argmax");
    EACH(p, op.out) { e++->value = (double[]){70, 300, 0, -1}[p.i0]; }
    run_and_check(NULL, NULL, TG_OK);
}

CASE(rope_rotates_by_the_angles_of_its_table, NOT_IN_SAMPLES) {
    enum { PAIRS = 19, FIRST = 2 };
    const tgk_rope_table_op op = {matrix(TGK_F32, 2 * PAIRS, 5),
                                  indices(TGK_I32, 5, 12),
                                  matrix(TGK_F32, PAIRS, 1),
                                  10000,
                                  0.5f,
                                  1.25f,
                                  0.75f,
                                  3,
                                  11};
    EACH(p, op.divisors) { set(&op.divisors, p, 2 + get(&op.divisors, p)); }
    CHECK_OK(tgk_rope_table(program, &op));
    Expected *table = expect(&op.out, "rope table"), *e = table;
    EACH(p, op.out) {
        const double i = (double)(p.i0 % PAIRS), mix = 0.75 * fmin(fmax((11 - i) / 8, 0), 1);
        const double angle = get(&op.positions, (Place){.i0 = p.i1}) * pow(10000, -i / PAIRS) /
                             get(&op.divisors, p) * (0.5 + 0.5 * mix);
        *e++ = near(1.25 * (p.i0 < PAIRS ? cos(angle) : sin(angle)));
    }
    for (int halves = 0; halves < 2; halves++) {
        const tgk_tensor in = tensor(halves ? TGK_F16 : TGK_F32, 2 * PAIRS + 5, 3, 5, 2);
        const tgk_rope_op rope = {halves ? in : like(in.type, &in), in, op.out, FIRST, halves};
        CHECK_OK(tgk_rope(program, &rope));
        e = expect(&rope.out, "rope");
        EACH(p, in) {
            const int64_t i = p.i0 - FIRST, pair = halves ? i % PAIRS : i / 2;
            double x = get(&in, p);
            if (i >= 0 && i < 2 * PAIRS) {
                const int sign = (halves ? i / PAIRS : i % 2) ? 1 : -1;
                const double partner = get(&in, along(p, p.i0 - sign * (halves ? PAIRS : 1)));
                const Expected *turn = table + 2 * PAIRS * p.i2 + pair;
                x = x * turn[0].value + sign * partner * turn[PAIRS].value;
            }
            *e++ = (Expected){x, 4 * accuracy + (halves ? fabs(x) * 0x1p-11 : 0)};
        }
    }
    run_and_check(NULL, NULL, TG_OK);
}

// ---- Softmax and attention ----

enum { MAX_KEYS = 160 };
enum { MASK = 1, SINKS = 2, ALIBI = 4, SOFTCAP = 8, CAUSAL = 16 };

// Query 1 sees nothing. The others see a window, which has holes and biases for even queries.
static tgk_scoring scoring(int options, tgk_type mask_type, int64_t keys, const tgk_tensor *q) {
    tgk_scoring s = {.scale = 0.6f, .max_bias = options & ALIBI ? 8 : 0};
    s.sinks = options & SINKS ? matrix(TGK_F32, q->shape[2], 1) : s.sinks;
    s.mask = options & MASK ? tensor(mask_type, keys, q->shape[1] + 1, 1, q->shape[3]) : s.mask;
    EACH(p, s.mask) {
        const bool is_even = p.i1 % 2 == 0;
        const bool hidden = p.i1 == 1 || p.i0 < 18 * p.i3 + p.i1 / 2 ||
                            p.i0 >= keys - p.i1 % 5 * 9 || (is_even && random_word() % 4 == 0);
        set(&s.mask, p, hidden ? -INFINITY : is_even ? 3 * get(&s.mask, p) : 0);
    }
    return s;
}

// Turns the scaled scores of the query at `p` into weights.
static void softmax(double *x, int64_t keys, const tgk_scoring *s, Place p, int64_t heads) {
    const double whole = exp2(floor(log2((double)heads))), head = (double)p.i2;
    const double slope = head < whole ? pow(exp2(-s->max_bias / whole), head + 1)
                                      : pow(exp2(-s->max_bias / 2 / whole), 2 * (head - whole) + 1);
    double sum = s->sinks.type ? exp(get(&s->sinks, (Place){.i0 = p.i2})) : DBL_MIN;
    for (p.i0 = 0; p.i0 < keys; p.i0++) {
        sum += x[p.i0] = exp(x[p.i0] + slope * get(&s->mask, p));
    }
    for (int64_t i = 0; i < keys; i++) {
        x[i] /= sum;
    }
}

CASE(softmax_applies_masks_slopes_and_sinks, 0) {
    const int options[] = {MASK | SINKS | ALIBI, MASK, 0};
    for (size_t i = 0; i < COUNT(options); i++) {
        const tgk_tensor in = tensor(TGK_F32, 75, 5, 6, 2);
        const tgk_softmax_op op = {like(TGK_F32, &in), in,
                                   scoring(options[i], i ? TGK_F32 : TGK_F16, 75, &in)};
        // Without a mask, e^score overflows F32 unless the largest score is subtracted.
        EACH(p, in) { set(&in, p, 8 * get(&in, p) + (options[i] ? 0 : 160)); }
        if (!sampled(i, COUNT(options))) {
            continue;
        }
        CHECK_OK(tgk_softmax(program, &op));
        Expected *e = expect(&op.out, formatted("softmax with options %d", options[i]));
        EACH_ROW(p, in) {
            double x[75];
            ALONG_ROW(p, in) { x[p.i0] = get(&in, p) * op.scoring.scale; }
            softmax(x, 75, &op.scoring, p, 6);
            ALONG_ROW(p, in) { *e++ = near(x[p.i0]); }
        }
    }
    run_and_check(NULL, NULL, TG_OK);
}

static void add_attention(const tgk_attention_op *op, const char *name) {
    const tgk_tensor *q = &op->queries, *k = &op->keys, *v = &op->values;
    const int64_t keys = k->shape[1], key_size = k->shape[0], value_size = v->shape[0];
    double *key_rows = scratch(keys * key_size * sizeof(double));
    double *value_rows = scratch(keys * value_size * sizeof(double));
    CHECK_OK(tgk_attention(program, op));
    Expected *e = expect(&op->out, name);
    EACH_ROW(p, *q) {
        double x[MAX_KEYS] = {0}, query[TGK_MAX_HEAD_SIZE];
        ALONG_ROW(p, *q) { query[p.i0] = get(q, p) * op->scoring.scale; }
        for (int64_t key = 0; key < keys; key++) {
            for (int64_t i = 0; p.i1 == 0 && i < key_size; i++) {
                key_rows[key * key_size + i] = get(k, shared(k, q, p, i, key));
            }
            for (int64_t i = 0; p.i1 == 0 && i < value_size; i++) {
                value_rows[key * value_size + i] = get(v, shared(v, q, p, i, key));
            }
            for (int64_t i = 0; i < key_size; i++) {
                x[key] += query[i] * key_rows[key * key_size + i];
            }
            x[key] = op->softcap ? op->softcap * tanh(x[key] / op->softcap) : x[key];
            x[key] = op->causal && keys - key < q->shape[1] - p.i1 ? -INFINITY : x[key];
        }
        softmax(x, keys, &op->scoring, p, q->shape[2]);
        ALONG_ROW(p, op->out) {
            double sum = 0;
            for (int64_t key = 0; key < keys; key++) {
                sum += x[key] * value_rows[key * value_size + p.i0];
            }
            *e++ = near(sum);
        }
    }
}

CASE(attention_agrees_for_any_queries_options_and_threads, 0) {
    const struct {
        tgk_type key_type, value_type;
        int key_size, value_size;
    } caches[] = {{TGK_F16, TGK_F16, 41, 137}, {TGK_Q8_0, TGK_Q4_0, 64, 32}};
    const struct {
        int queries, keys, batches, threads, options;
    } runs[] = {{1, 103, 1, 1, 0},
                {1, 103, 1, 2, MASK},
                {1, 5, 1, 7, SINKS},
                {2, 150, 1, 7, MASK},
                {3, 67, 2, 7, MASK | SINKS | ALIBI | SOFTCAP | CAUSAL},
                {5, 3, 1, 2, CAUSAL},
                {7, 103, 2, 1, MASK | SINKS | ALIBI | SOFTCAP | CAUSAL},
                {45, 103, 1, 7, MASK},
                {45, 60, 1, 2, CAUSAL}};
    for (size_t c = 0; c < COUNT(caches); c++) {
        const bool included = sampled(c, COUNT(caches));
        for (size_t r = 0; included && r < COUNT(runs); r++) {
            const int keys = runs[r].keys, batches = runs[r].batches, options = runs[r].options;
            const tgk_tensor q = tensor(TGK_F32, caches[c].key_size, runs[r].queries, 6, batches);
            const tgk_attention_op op = {
                .out = tensor(TGK_F32, caches[c].value_size, runs[r].queries, 6, batches),
                .queries = q,
                .keys = tensor(caches[c].key_type, caches[c].key_size, keys, 2, batches),
                .values = tensor(caches[c].value_type, caches[c].value_size, keys, 2, batches),
                .scoring = scoring(options, TGK_F16, keys, &q),
                .softcap = options & SOFTCAP ? 1.5f : 0,
                .causal = options & CAUSAL};
            // tgk_context_set_threads would limit this to the machine's cores.
            context->threads = runs[r].threads;
            add_attention(&op, formatted("attention with cache %zu, run %zu", c, r));
        }
    }
    run_and_check(NULL, NULL, TG_OK);
}

// ---- Programs ----

static int recordings;

// The kernel library is linked statically, so it calls this in place of libtgrt's function.
tg_status tg_graph_begin(tg_device *device, tg_queue **recorder) {
    tg_status (*real)(tg_device *, tg_queue **);
    *(void **)&real = dlsym(RTLD_NEXT, "tg_graph_begin");
    recordings++;
    return real(device, recorder);
}

CASE(another_key_count_needs_no_recording_or_compile, NOT_IN_SAMPLES) {
    const int earlier = recordings, counts[] = {33, 150, 1};
    size_t kernels = 0;
    for (size_t i = 0; i < COUNT(counts); i++) {
        tgk_attention_op op = {.out = tensor(TGK_F32, 137, 1, 6, 1),
                               .queries = tensor(TGK_F32, 41, 1, 6, 1),
                               .keys = rows_of(tensor(TGK_F16, 41, MAX_KEYS, 1, 1), 0, counts[i]),
                               .values =
                                   rows_of(tensor(TGK_F16, 137, MAX_KEYS, 1, 1), 0, counts[i])};
        op.scoring = scoring(MASK, TGK_F16, counts[i], &op.queries);
        add_attention(&op, formatted("attention to %d keys", counts[i]));
        run_and_check(NULL, NULL, TG_OK);
        kernels = i ? kernels : context->kernel_count;
        CHECK_EQ(context->kernel_count, kernels);
        CHECK_EQ(recordings - earlier, 1);
    }
}

static uint32_t stop_after(void *calls_left) { return (*(int *)calls_left)-- <= 0; }

CASE(a_stopped_program_runs_no_later_part, NOT_IN_SAMPLES) {
    // The first run compiles, which also calls the function.
    for (int parts = 3; parts >= 0; parts--) {
        for (int part = 0; part < 3; part++) {
            const tgk_map_op op = {matrix(TGK_F32, 5, 3), .in = transposed(matrix(TGK_F32, 3, 5))};
            if (part < parts) {
                add_map(op);
            } else {
                CHECK_OK(tgk_map(program, &op));
            }
            tgk_set_cost(program, INT64_C(1) << 40);
        }
        int calls = parts == 3 ? INT32_MAX : parts;
        run_and_check(stop_after, &calls, parts == 3 ? TG_OK : TG_ERROR_CANCELLED);
    }
}

CASE(refused_operations_add_nothing, 0) {
    const tgk_tensor a = matrix(TGK_F32, 32, 32), b = matrix(TGK_F32, 32, 32);
    const tgk_tensor half = matrix(TGK_F16, 32, 32), odd = matrix(TGK_F32, 31, 32);
    const tg_status statuses[] = {
        tgk_pack(program, (tgk_tensor[]){transposed(a)}),
        tgk_map(program, &(tgk_map_op){a, .in = odd}),
        tgk_copy_rows(program, &(tgk_copy_rows_op){a, .in = odd}),
        tgk_norm(program, &(tgk_norm_op){a, half, {.kind = TGK_RMS_NORM}}),
        // The first product is valid, and the input would need a conversion.
        tgk_linear(program, &(tgk_linear_op){half, .count = 2,
                                             .products = {{a, .weights = b}, {a, .weights = odd}}}),
        tgk_softmax(program, &(tgk_softmax_op){a, b, {.mask = odd}}),
        tgk_attention(program, &(tgk_attention_op){a, b, b, b, .scoring.mask = b}),
        tgk_rope_table(program, &(tgk_rope_table_op){a, .positions = b}),
        tgk_rope(program, &(tgk_rope_op){a, b, .table = odd}),
        tgk_argmax(program, &(tgk_argmax_op){a, b})};
    for (size_t i = 0; i < COUNT(statuses); i++) {
        CHECK_STATUS(statuses[i], TG_ERROR_UNSUPPORTED);
    }
    CHECK_CONTAINS(tgk_last_error(), "tgk_argmax requires");
    const int earlier = recordings;
    run_and_check(NULL, NULL, TG_OK);
    CHECK_EQ(recordings, earlier);
}
