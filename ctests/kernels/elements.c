// Copies and functions of elements.

#include "operations.h"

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

void add_map(tgk_map_op op) {
    CHECK_OK(tgk_map(program, &op));
    Expected *e = expect(&op.out, formatted("map with function %d", op.function));
    EACH(p, op.out) {
        const double a = apply(op.function, get(&op.in, p), op.p, op.q), b = get(&op.other, p);
        const double x = (double[]){a + b, a - b, a * b, a / b}[op.combine];
        *e = near(x);
        e++->tolerance += op.out.type == TGK_F32 ? 0 : fabs(x) * 0x1p-11;
    }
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
