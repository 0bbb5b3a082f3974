/* Checks each operation, once for all devices, and hands it to the device's launcher. */
#include "error.h"
#include "launchers.h"
#include "tensor.h"

/* The longest row that can be packed. A CPU thread keeps 32 such rows on its stack. */
enum { MAX_PACKED_ROW_BYTES = 128 << 10, PACKED_ROW_MULTIPLE = 32 };

/* The longest row of tgk_linear's input, which a CPU thread keeps on its stack. */
enum { MAX_DEPTH = 1 << 20 };

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return tgk_fail(TG_ERROR_UNSUPPORTED, OPERATION " requires that " #condition);         \
    } while (0)

/* Ends a check: calls the launcher, unless there is no program or `out` is empty. */
#define LAUNCH(launcher, out, ...)                                                                 \
    do {                                                                                           \
        if (program && element_count(out) > 0) {                                                   \
            int64_t mark = tgk_mark_temporaries(program);                                          \
            launcher(program, __VA_ARGS__);                                                        \
            tgk_release_temporaries(program, mark);                                                \
        }                                                                                          \
        return TG_OK;                                                                              \
    } while (0)

static const Launchers *launchers(const tgk_program *program) {
    return tgk_context_of(program)->is_cpu ? &tgk_cpu_launchers : &tgk_gpu_launchers;
}

tgk_tensor tgk_dense(tg_buffer *buffer, int64_t offset, tgk_type type, int64_t length0,
                     int64_t length1, int64_t length2, int64_t length3) {
    int64_t row = TGK_ROW_BYTES(type, length0);
    return (tgk_tensor){
        .buffer = buffer,
        .offset = offset,
        .type = type,
        .shape = {length0, length1, length2, length3},
        .stride = {TGK_BLOCK_BYTES(type), row, row * length1, row * length1 * length2}};
}

static bool divides(int64_t part, int64_t whole) {
    return part == whole || (part > 0 && whole % part == 0);
}

static bool same_shape(const tgk_tensor *a, const tgk_tensor *b) {
    return a->shape[0] == b->shape[0] && a->shape[1] == b->shape[1] && a->shape[2] == b->shape[2] &&
           a->shape[3] == b->shape[3];
}

static bool same_batches(const tgk_tensor *a, const tgk_tensor *b) {
    return a->shape[2] == b->shape[2] && a->shape[3] == b->shape[3];
}

static bool batches_divide(const tgk_tensor *part, const tgk_tensor *whole) {
    return divides(part->shape[2], whole->shape[2]) && divides(part->shape[3], whole->shape[3]);
}

static bool repeats_into(const tgk_tensor *part, const tgk_tensor *whole) {
    return divides(part->shape[0], whole->shape[0]) && divides(part->shape[1], whole->shape[1]) &&
           batches_divide(part, whole);
}

static bool is_float(const tgk_tensor *tensor) {
    return TGK_IS_FLOAT(tensor->type) && !tensor->packed;
}

static bool is_rows_of(const tgk_tensor *tensor, tgk_type type) {
    return tensor->type == type && !tensor->packed && has_dense_rows(tensor);
}

static bool is_absent_or_row(const tgk_tensor *tensor, int64_t length) {
    return !is_present(tensor) ||
           (is_rows_of(tensor, TGK_F32) && tensor->shape[0] == length && row_count(tensor) == 1);
}

/* Whether the rows can be read as floats. */
static bool is_readable(const tgk_tensor *tensor) {
    return (TGK_IS_FLOAT(tensor->type) || TGK_IS_QUANTISED(tensor->type)) &&
           has_dense_rows(tensor) && tensor->shape[0] % TGK_BLOCK_LENGTH(tensor->type) == 0 &&
           (!tensor->packed || tgk_packed_bytes(tensor) > 0);
}

/* Whether the rows can be both read and written as floats, as those of a KV cache are. */
static bool is_cache_type(const tgk_tensor *tensor) {
    return is_readable(tensor) && !tensor->packed && TGK_BLOCK_LENGTH(tensor->type) <= 32;
}

int64_t tgk_packed_bytes(const tgk_tensor *matrix) {
    int64_t row = row_bytes(matrix);
    bool can_pack = (TGK_IS_FLOAT(matrix->type) || TGK_IS_QUANTISED(matrix->type)) &&
                    has_dense_rows(matrix) && matrix->stride[1] == row &&
                    batch_count(matrix) == 1 && row <= MAX_PACKED_ROW_BYTES;
    return can_pack ? row * round_up(matrix->shape[1], PACKED_ROW_MULTIPLE) : 0;
}

#define OPERATION "packing"
tg_status tgk_pack(tgk_program *program, const tgk_tensor *matrix) {
    REQUIRE(tgk_packed_bytes(matrix) > 0);
    LAUNCH(launchers(program)->pack, matrix, matrix, false);
}

tg_status tgk_unpack(tgk_program *program, const tgk_tensor *matrix) {
    REQUIRE(tgk_packed_bytes(matrix) > 0);
    LAUNCH(launchers(program)->pack, matrix, matrix, true);
}
#undef OPERATION

#define OPERATION "tgk_map"
tg_status tgk_map(tgk_program *program, const tgk_map_op *op) {
    bool copies_integers = op->out.type == TGK_I32 && op->in.type == TGK_I32 &&
                           op->function == TGK_IDENTITY && !is_present(&op->other);
    REQUIRE(copies_integers || (is_float(&op->out) && is_float(&op->in)));
    REQUIRE(repeats_into(&op->in, &op->out));
    REQUIRE(!is_present(&op->other) ||
            (is_float(&op->other) && repeats_into(&op->other, &op->out)));
    LAUNCH(launchers(program)->map, &op->out, op);
}
#undef OPERATION

static bool is_index_list(const tgk_tensor *indices, const tgk_tensor *rows) {
    return (indices->type == TGK_I32 || indices->type == TGK_I64) &&
           indices->shape[0] == rows->shape[1] && divides(indices->shape[1], rows->shape[2]) &&
           divides(indices->shape[2], rows->shape[3]);
}

#define OPERATION "tgk_copy_rows"
tg_status tgk_copy_rows(tgk_program *program, const tgk_copy_rows_op *op) {
    const tgk_tensor *out = &op->out, *in = &op->in;
    bool gathers = is_present(&op->in_indices), scatters = is_present(&op->out_indices);
    bool copies_integers = is_rows_of(out, TGK_I32) && is_rows_of(in, TGK_I32);
    REQUIRE(copies_integers || (is_cache_type(out) && is_readable(in)));
    REQUIRE(out->shape[0] == in->shape[0] && same_batches(out, in));
    REQUIRE(gathers || scatters || out->shape[1] == in->shape[1]);
    REQUIRE(!gathers || (!scatters && is_index_list(&op->in_indices, out)));
    REQUIRE(!scatters || is_index_list(&op->out_indices, in));
    LAUNCH(launchers(program)->copy_rows, scatters ? in : out, op);
}
#undef OPERATION

static bool is_norm_of(const tgk_normalisation *norm, const tgk_tensor *in) {
    return norm->kind != TGK_NO_NORM && is_rows_of(in, TGK_F32) &&
           is_absent_or_row(&norm->gain, in->shape[0]) &&
           is_absent_or_row(&norm->bias, in->shape[0]);
}

#define OPERATION "tgk_norm"
tg_status tgk_norm(tgk_program *program, const tgk_norm_op *op) {
    REQUIRE(is_norm_of(&op->norm, &op->in));
    REQUIRE(is_rows_of(&op->out, TGK_F32) && same_shape(&op->out, &op->in));
    LAUNCH(launchers(program)->norm, &op->out, op);
}
#undef OPERATION

#define OPERATION "tgk_linear"
static tg_status check_product(const tgk_product *product, const tgk_tensor *in) {
    const tgk_tensor *out = &product->out, *weights = &product->weights;
    const tgk_tensor *residual = &product->residual;
    REQUIRE(is_readable(weights) && weights->shape[0] == in->shape[0] && weights->shape[1] > 0);
    REQUIRE(batches_divide(weights, in));
    REQUIRE(is_rows_of(out, TGK_F32) && same_batches(out, in));
    REQUIRE(out->shape[0] == weights->shape[1] && out->shape[1] == in->shape[1]);
    REQUIRE(is_absent_or_row(&product->bias, out->shape[0]));
    REQUIRE(!is_present(residual) || (is_rows_of(residual, TGK_F32) && same_shape(residual, out)));
    return TG_OK;
}

static void launch_linear(tgk_program *program, const tgk_linear_op *op) {
    tgk_linear_op converted = *op;
    if (op->in.type != TGK_F32) {
        converted.in = temporary_like(program, TGK_F32, &op->in);
        launchers(program)->map(program, &(tgk_map_op){.out = converted.in, .in = op->in});
    }
    launchers(program)->linear(program, &converted);
}

tg_status tgk_linear(tgk_program *program, const tgk_linear_op *op) {
    const tgk_product *first = &op->products[0], *second = &op->products[1];
    REQUIRE(is_float(&op->in) && has_dense_rows(&op->in));
    REQUIRE(op->in.shape[0] > 0 && op->in.shape[0] <= MAX_DEPTH);
    REQUIRE(op->norm.kind == TGK_NO_NORM || is_norm_of(&op->norm, &op->in));
    REQUIRE(op->count >= 1 && op->count <= TGK_MAX_PRODUCTS);
    REQUIRE(op->activation == TGK_IDENTITY || op->activation >= TGK_RELU);
    REQUIRE(!op->gated || (op->count == 2 && same_shape(&first->out, &second->out)));
    REQUIRE(!op->gated || (!is_present(&first->residual) && !is_present(&second->residual)));
    for (int i = 0; i < op->count; i++) {
        tg_status status = check_product(&op->products[i], &op->in);
        if (status != TG_OK)
            return status;
    }
    LAUNCH(launch_linear, &first->out, op);
}
#undef OPERATION

/* `queries` is any tensor whose axes 1 to 3 are the queries, heads and batches. */
static bool is_scoring_of(const tgk_scoring *scoring, const tgk_tensor *queries, int64_t keys) {
    const tgk_tensor *mask = &scoring->mask;
    return is_absent_or_row(&scoring->sinks, queries->shape[2]) &&
           (!is_present(mask) ||
            ((is_rows_of(mask, TGK_F16) || is_rows_of(mask, TGK_F32)) && mask->shape[0] == keys &&
             mask->shape[1] >= queries->shape[1] && batches_divide(mask, queries)));
}

#define OPERATION "tgk_softmax"
tg_status tgk_softmax(tgk_program *program, const tgk_softmax_op *op) {
    REQUIRE(is_rows_of(&op->out, TGK_F32) && is_rows_of(&op->in, TGK_F32));
    REQUIRE(same_shape(&op->out, &op->in));
    REQUIRE(is_scoring_of(&op->scoring, &op->in, op->in.shape[0]));
    LAUNCH(launchers(program)->softmax, &op->out, op);
}
#undef OPERATION

#define OPERATION "tgk_attention"
tg_status tgk_attention(tgk_program *program, const tgk_attention_op *op) {
    const tgk_tensor *out = &op->out, *queries = &op->queries;
    const tgk_tensor *keys = &op->keys, *values = &op->values;
    REQUIRE(is_rows_of(out, TGK_F32) && is_rows_of(queries, TGK_F32));
    REQUIRE(is_cache_type(keys) && is_cache_type(values));
    REQUIRE(keys->shape[0] == queries->shape[0] && values->shape[0] == out->shape[0]);
    REQUIRE(keys->shape[0] > 0 && larger(keys->shape[0], values->shape[0]) <= TGK_MAX_HEAD_SIZE);
    REQUIRE(keys->shape[1] == values->shape[1] && same_batches(keys, values));
    REQUIRE(out->shape[1] == queries->shape[1] && same_batches(out, queries));
    REQUIRE(batches_divide(keys, queries));
    REQUIRE(is_scoring_of(&op->scoring, queries, keys->shape[1]));
    REQUIRE(op->scoring.mask.type != TGK_F32);
    LAUNCH(launchers(program)->attention, out, op);
}
#undef OPERATION

void tgk_pass_keys(tgk_program *program, const tgk_attention_op *op) {
    tgk_tensor keys = op->keys, values = op->values, mask = op->scoring.mask;
    keys.shape[1] = values.shape[1] = mask.shape[0] = 0;
    mask.stride[1] = mask.stride[2] = mask.stride[3] = 0;
    tgk_pass_tensor(program, &keys);
    tgk_pass_tensor(program, &values);
    tgk_pass_tensor(program, &mask);
    tgk_pass_length(program, op->keys.shape[1]);
    for (int axis = 1; axis < 4; axis++)
        tgk_pass_length(program, op->scoring.mask.stride[axis]);
}

#define OPERATION "tgk_rope_table"
tg_status tgk_rope_table(tgk_program *program, const tgk_rope_table_op *op) {
    const tgk_tensor *out = &op->out, *positions = &op->positions;
    REQUIRE(is_rows_of(out, TGK_F32) && out->shape[0] % 2 == 0 && batch_count(out) == 1);
    REQUIRE(is_rows_of(positions, TGK_I32) && positions->shape[0] == out->shape[1]);
    REQUIRE(is_absent_or_row(&op->divisors, out->shape[0] / 2));
    LAUNCH(launchers(program)->rope_table, out, op);
}
#undef OPERATION

#define OPERATION "tgk_rope"
tg_status tgk_rope(tgk_program *program, const tgk_rope_op *op) {
    const tgk_tensor *out = &op->out, *in = &op->in, *table = &op->table;
    REQUIRE(is_float(in) && has_dense_rows(in) && is_rows_of(out, in->type) && same_shape(out, in));
    REQUIRE(is_rows_of(table, TGK_F32) && table->shape[1] == in->shape[2]);
    REQUIRE(table->shape[0] > 0 && table->shape[0] % 2 == 0);
    REQUIRE(op->first >= 0 && op->first + table->shape[0] <= in->shape[0]);
    LAUNCH(launchers(program)->rope, out, op);
}
#undef OPERATION

#define OPERATION "tgk_argmax"
tg_status tgk_argmax(tgk_program *program, const tgk_argmax_op *op) {
    REQUIRE(is_rows_of(&op->in, TGK_F32) && batch_count(&op->in) == 1);
    REQUIRE(is_rows_of(&op->out, TGK_I32) && op->out.shape[0] == op->in.shape[1]);
    LAUNCH(launchers(program)->argmax, &op->out, op);
}
