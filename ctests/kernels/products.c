// Matrix products, and the packing and gathering of weights.

#include "operations.h"

static const tgk_type weight_types[] = {TGK_Q8_0, TGK_F16,  TGK_Q4_0, TGK_Q5_K, TGK_Q6_K,
                                        TGK_Q4_K, TGK_BF16, TGK_F32,  TGK_Q5_0};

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
