// Recording, stopping and refusing whole programs.

#include <dlfcn.h>

#include "operations.h"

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
