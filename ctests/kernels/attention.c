// Softmax and attention.

#include <float.h>

#include "operations.h"

// Query 1 sees nothing. The others see a window, which has holes and biases for even queries.
tgk_scoring scoring(int options, tgk_type mask_type, int64_t keys, const tgk_tensor *q) {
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

void add_attention(const tgk_attention_op *op, const char *name) {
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
