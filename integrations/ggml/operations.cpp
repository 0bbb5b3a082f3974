#include "operations.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ggml_tgrt {
namespace {

float float_param(const ggml_tensor *node, uint32_t index) {
    return ggml_get_op_params_f32(node, index);
}

// A dense tensor, given the shape of `like`.
tgk_tensor reshaped(const tgk_tensor &dense, const tgk_tensor &like) {
    const int64_t *shape = like.shape;
    return tgk_dense(dense.buffer, dense.offset, dense.type, shape[0], shape[1], shape[2],
                     shape[3]);
}

bool has_known_types(const ggml_tensor *node) {
    auto is_known = [](const ggml_tensor *t) { return !t || type_of(t->type) != TGK_NONE; };
    return is_known(node) && std::all_of(node->src, node->src + GGML_MAX_SRC, is_known);
}

// The indices of a ROPE node's parameters.
enum {
    ROPE_DIMS = 1,
    ROPE_MODE = 2,
    ROPE_ORIGINAL_CONTEXT = 4,
    ROPE_BASE,
    ROPE_SCALE,
    ROPE_EXTRAPOLATION,
    ROPE_MAGNITUDE,
    ROPE_BETA_FAST,
    ROPE_BETA_SLOW,
    ROPE_OFFSET = 15
};

} // namespace

std::optional<tgk_function> activation_of(const ggml_tensor *node) {
    static const std::map<ggml_unary_op, tgk_function> unary = {
        {GGML_UNARY_OP_RELU, TGK_RELU}, {GGML_UNARY_OP_SIGMOID, TGK_SIGMOID},
        {GGML_UNARY_OP_TANH, TGK_TANH}, {GGML_UNARY_OP_SILU, TGK_SILU},
        {GGML_UNARY_OP_GELU, TGK_GELU}, {GGML_UNARY_OP_GELU_QUICK, TGK_GELU_QUICK}};
    static const std::map<ggml_glu_op, tgk_function> gates = {
        {GGML_GLU_OP_REGLU, TGK_RELU},
        {GGML_GLU_OP_SWIGLU, TGK_SILU},
        {GGML_GLU_OP_GEGLU, TGK_GELU},
        {GGML_GLU_OP_GEGLU_QUICK, TGK_GELU_QUICK}};
    if (node->op == GGML_OP_UNARY && unary.count(ggml_get_unary_op(node)))
        return unary.at(ggml_get_unary_op(node));
    if (node->op == GGML_OP_GLU && gates.count(ggml_get_glu_op(node)))
        return gates.at(ggml_get_glu_op(node));
    return {};
}

tgk_normalisation normalisation_of(const ggml_tensor *node) {
    const tgk_norm_kind kind = node->op == GGML_OP_RMS_NORM ? TGK_RMS_NORM
                               : node->op == GGML_OP_NORM   ? TGK_LAYER_NORM
                                                            : TGK_NO_NORM;
    return {kind, float_param(node, 0), {}, {}};
}

tgk_tensor Translator::operand(const ggml_tensor *tensor) const {
    return program_ ? locate(tensor) : layout_of(tensor);
}

tgk_map_op Translator::map_of(const ggml_tensor *node) const {
    return {operand(node), operand(node->src[0]), {}, TGK_IDENTITY, 0, 0, TGK_ADD};
}

// The sinks are the source after the mask.
tgk_scoring Translator::scoring_of(const ggml_tensor *node, int mask_source) const {
    return {float_param(node, 0), float_param(node, 1), operand(node->src[mask_source]),
            operand(node->src[mask_source + 1])};
}

bool Translator::add_map(const ggml_tensor *node, tgk_function function, float p, float q) {
    const tgk_map_op op{operand(node), operand(node->src[0]), {}, function, p, q, TGK_ADD};
    return tgk_map(program_, &op) == TG_OK;
}

bool Translator::add_arithmetic(const ggml_tensor *node, tgk_operator combine) {
    tgk_map_op op = map_of(node);
    op.other = operand(node->src[1]);
    op.combine = combine;
    return tgk_map(program_, &op) == TG_OK;
}

// With one source, the gate and the value are the two halves of each row.
bool Translator::add_gate(const ggml_tensor *node) {
    tgk_map_op op = map_of(node);
    op.other = operand(node->src[1]);
    if (!node->src[1]) {
        op.in.shape[0] = node->ne[0];
        op.other = op.in;
        const bool swapped = ggml_get_op_params_i32(node, 1) != 0;
        (swapped ? op.in : op.other).offset += node->ne[0] * op.in.stride[0];
    }
    op.function = *activation_of(node);
    op.combine = TGK_MULTIPLY;
    return tgk_map(program_, &op) == TG_OK;
}

// ggml copies elements in order between tensors of any shapes.
bool Translator::add_copy(const ggml_tensor *node) {
    const ggml_tensor *source = node->src[0];
    tgk_map_op op = map_of(node);
    if (!ggml_are_same_shape(node, source)) {
        if (ggml_is_contiguous(node))
            op.out = reshaped(op.out, op.in);
        else if (ggml_is_contiguous(source))
            op.in = reshaped(op.in, op.out);
        else
            return false;
    }
    const tgk_copy_rows_op rows{op.out, op.in, {}, {}};
    return tgk_map(program_, &op) == TG_OK || tgk_copy_rows(program_, &rows) == TG_OK;
}

bool Translator::add_concatenation(const ggml_tensor *node) {
    const int axis = ggml_get_op_params_i32(node, 0);
    tgk_map_op op = map_of(node);
    for (const ggml_tensor *part : {node->src[0], node->src[1]}) {
        op.in = operand(part);
        op.out.shape[axis] = part->ne[axis];
        if (tgk_map(program_, &op) != TG_OK)
            return false;
        op.out.offset += part->ne[axis] * op.out.stride[axis];
    }
    return true;
}

bool Translator::add_indexed_copy(const ggml_tensor *node) {
    tgk_copy_rows_op op{operand(node), operand(node->src[0]), {}, {}};
    (node->op == GGML_OP_SET_ROWS ? op.out_indices : op.in_indices) = operand(node->src[1]);
    return tgk_copy_rows(program_, &op) == TG_OK;
}

bool Translator::add_product(const ggml_tensor *node) {
    tgk_linear_op op{};
    op.in = operand(node->src[1]);
    op.count = 1;
    op.products[0] = {operand(node), operand(node->src[0]), {}, {}};
    return tgk_linear(program_, &op) == TG_OK;
}

bool Translator::add_attention(const ggml_tensor *node) {
    tgk_attention_op op{operand(node),
                        operand(node->src[0]),
                        operand(node->src[1]),
                        operand(node->src[2]),
                        scoring_of(node, 3),
                        float_param(node, 2),
                        false};
    // ggml's result has the heads before the queries.
    std::swap(op.out.shape[1], op.out.shape[2]);
    std::swap(op.out.stride[1], op.out.stride[2]);
    const bool gathers_keys = node->src[5] != nullptr;
    return !gathers_keys && tgk_attention(program_, &op) == TG_OK;
}

std::optional<tgk_tensor> Translator::rope_table(const ggml_tensor *node) {
    for (const auto &[user, table] : rope_tables_)
        if (user->src[1] == node->src[1] && user->src[2] == node->src[2] &&
            std::memcmp(user->op_params, node->op_params, sizeof node->op_params) == 0)
            return table;
    const int dims = node->op_params[ROPE_DIMS];
    tgk_rope_table_op op{};
    op.out = program_ ? tgk_temporary(program_, TGK_F32, dims, node->ne[2], 1, 1)
                      : tgk_dense(nullptr, 0, TGK_F32, dims, node->ne[2], 1, 1);
    op.positions = operand(node->src[1]);
    op.divisors = operand(node->src[2]);
    op.divisors.shape[0] = std::min<int64_t>(op.divisors.shape[0], dims / 2);
    op.base = float_param(node, ROPE_BASE);
    op.scale = float_param(node, ROPE_SCALE);
    op.magnitude = float_param(node, ROPE_MAGNITUDE);
    op.extrapolation = float_param(node, ROPE_EXTRAPOLATION);
    if (op.extrapolation != 0) {
        float ramp[2];
        ggml_rope_yarn_corr_dims(dims, node->op_params[ROPE_ORIGINAL_CONTEXT], op.base,
                                 float_param(node, ROPE_BETA_FAST),
                                 float_param(node, ROPE_BETA_SLOW), ggml_rope_get_truncate(node),
                                 ramp);
        op.ramp_start = ramp[0];
        op.ramp_end = ramp[1];
        op.magnitude *= 1 - 0.1f * std::log(op.scale); // YaRN's correction of the attention's scale
    }
    if (tgk_rope_table(program_, &op) != TG_OK)
        return {};
    rope_tables_.emplace_back(node, op.out);
    return op.out;
}

bool Translator::add_rope(const ggml_tensor *node) {
    const int mode = node->op_params[ROPE_MODE];
    if (mode != GGML_ROPE_TYPE_NORMAL && mode != GGML_ROPE_TYPE_NEOX)
        return false;
    const auto table = rope_table(node);
    const tgk_rope_op op{operand(node), operand(node->src[0]), table.value_or(tgk_tensor{}),
                         node->op_params[ROPE_OFFSET], mode == GGML_ROPE_TYPE_NEOX};
    return tgk_rope(program_, &op) == TG_OK;
}

bool Translator::add(const ggml_tensor *node) {
    if (is_view_or_leaf(node))
        return true;
    if (!has_known_types(node))
        return false;
    switch (node->op) {
    case GGML_OP_ADD:
        return add_arithmetic(node, TGK_ADD);
    case GGML_OP_SUB:
        return add_arithmetic(node, TGK_SUBTRACT);
    case GGML_OP_MUL:
        return add_arithmetic(node, TGK_MULTIPLY);
    case GGML_OP_DIV:
        return add_arithmetic(node, TGK_DIVIDE);
    case GGML_OP_FILL:
        return add_map(node, TGK_CONSTANT, float_param(node, 0));
    case GGML_OP_SCALE:
        return add_map(node, TGK_AFFINE, float_param(node, 0), float_param(node, 1));
    case GGML_OP_CLAMP:
        return add_map(node, TGK_CLAMP, float_param(node, 0), float_param(node, 1));
    case GGML_OP_SQR:
        return add_map(node, TGK_SQUARE);
    case GGML_OP_SQRT:
        return add_map(node, TGK_SQRT);
    case GGML_OP_REPEAT:
        return add_map(node, TGK_IDENTITY);
    case GGML_OP_UNARY:
        return activation_of(node) && add_map(node, *activation_of(node));
    case GGML_OP_GLU:
        return activation_of(node) && add_gate(node);
    case GGML_OP_CPY:
    case GGML_OP_CONT:
    case GGML_OP_DUP:
        return add_copy(node);
    case GGML_OP_CONCAT:
        return add_concatenation(node);
    case GGML_OP_GET_ROWS:
    case GGML_OP_SET_ROWS:
        return add_indexed_copy(node);
    case GGML_OP_MUL_MAT:
        return add_product(node);
    case GGML_OP_FLASH_ATTN_EXT:
        return add_attention(node);
    case GGML_OP_ROPE:
        return add_rope(node);
    case GGML_OP_NORM:
    case GGML_OP_RMS_NORM: {
        const tgk_norm_op op{operand(node), operand(node->src[0]), normalisation_of(node)};
        return tgk_norm(program_, &op) == TG_OK;
    }
    case GGML_OP_SOFT_MAX: {
        const tgk_softmax_op op{operand(node), operand(node->src[0]), scoring_of(node, 1)};
        return tgk_softmax(program_, &op) == TG_OK;
    }
    case GGML_OP_ARGMAX: {
        const tgk_argmax_op op{operand(node), operand(node->src[0])};
        return tgk_argmax(program_, &op) == TG_OK;
    }
    default:
        return false;
    }
}

} // namespace ggml_tgrt
