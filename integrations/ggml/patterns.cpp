#include "patterns.hpp"

#include <algorithm>

namespace ggml_tgrt {
namespace {

// How many nodes ahead gather_products looks. A layer's products are closer together than this.
constexpr int search_distance = 24;

bool is_product_of_weights(const ggml_tensor *node, const ggml_tensor *in) {
    return node && node->op == GGML_OP_MUL_MAT && node->src[1] == in && is_weight(node->src[0]) &&
           !node->src[0]->view_src;
}

// The number of nodes from the product at `nodes` on that must stay together.
int product_length(ggml_tensor *const *nodes, ggml_tensor *const *end) {
    const bool has_bias = nodes + 1 < end && nodes[1]->op == GGML_OP_ADD &&
                          nodes[1]->src[0] == nodes[0] && is_weight(nodes[1]->src[1]) &&
                          !nodes[1]->src[1]->view_src;
    return has_bias ? 2 : 1;
}

} // namespace

void Matcher::advance() {
    last_ = at_;
    do
        at_++;
    while (node() && (is_view_or_leaf(node()) || !(node()->flags & GGML_TENSOR_FLAG_COMPUTE)));
}

// Whether the last node's value need not be stored, if the pattern has this many uses of it.
bool Matcher::last_has_uses(int uses) const { return ggml_node_has_n_uses(graph_, last_, uses); }

// Matches `value op operand`, where `value` is the last node, and makes `value` the result.
const ggml_tensor *Matcher::match_operand(ggml_op op, const ggml_tensor *&value,
                                          bool is_weight_row) {
    const ggml_tensor *next = node();
    if (!next || next->op != op || (next->src[0] != value && next->src[1] != value))
        return nullptr;
    const ggml_tensor *operand = next->src[next->src[0] == value ? 1 : 0];
    const bool fits = is_weight_row ? is_weight(operand) && ggml_is_vector(operand) &&
                                          operand->ne[0] == value->ne[0]
                                    : ggml_are_same_shape(operand, value);
    if (!fits || operand->type != GGML_TYPE_F32 || !ggml_are_same_shape(next, value) ||
        !last_has_uses(1))
        return nullptr;
    value = next;
    advance();
    return operand;
}

std::optional<NormPattern> Matcher::match_norm() {
    if (!node() || normalisation_of(node()).kind == TGK_NO_NORM)
        return {};
    NormPattern pattern;
    pattern.out = pattern.norm = node();
    advance();
    pattern.gain = match_operand(GGML_OP_MUL, pattern.out, true);
    pattern.bias = match_operand(GGML_OP_ADD, pattern.out, true);
    return pattern;
}

ProductPattern Matcher::match_product() {
    ProductPattern product;
    product.weights = node()->src[0];
    product.out = node();
    advance();
    product.bias = match_operand(GGML_OP_ADD, product.out, true);
    return product;
}

// Matches a gate after two products, or an activation and a residual after one.
void Matcher::match_ending(LinearPattern &pattern, const Matcher &after_first) {
    auto &products = pattern.products;
    const ggml_tensor *next = node();
    const auto activation = next && last_has_uses(1) ? activation_of(next) : std::nullopt;
    if (activation && products.size() == 2 && next->op == GGML_OP_GLU &&
        after_first.last_has_uses(1)) {
        if (next->src[0] == products[1].out)
            std::swap(products[0], products[1]);
        if (next->src[0] != products[0].out || next->src[1] != products[1].out)
            return;
        pattern.gated = true;
        pattern.activation = *activation;
        products[0].out = products[1].out = next;
        advance();
    } else if (products.size() == 1) {
        if (activation && next->op == GGML_OP_UNARY && next->src[0] == products[0].out) {
            pattern.activation = *activation;
            products[0].out = next;
            advance();
        }
        products[0].residual = match_operand(GGML_OP_ADD, products[0].out, false);
    }
}

std::optional<LinearPattern> Matcher::match_linear(size_t max_products) {
    LinearPattern pattern;
    pattern.norm = match_norm().value_or(NormPattern{});
    const Matcher after_norm = *this;
    const ggml_tensor *norm = pattern.norm.norm;
    const ggml_tensor *in = norm ? pattern.norm.out : node() ? node()->src[1] : nullptr;
    if (!is_product_of_weights(node(), in))
        return {};
    pattern.in = norm ? norm->src[0] : in;
    pattern.products.push_back(match_product());
    const Matcher after_first = *this;
    while (pattern.products.size() < max_products && is_product_of_weights(node(), in))
        pattern.products.push_back(match_product());
    if (norm && !after_norm.last_has_uses(static_cast<int>(pattern.products.size())))
        return {};
    match_ending(pattern, after_first);
    return pattern;
}

void gather_products(ggml_cgraph *graph) {
    ggml_tensor **const end = graph->nodes + graph->n_nodes;
    for (ggml_tensor **first = graph->nodes; first < end; first++) {
        const ggml_tensor *in = (*first)->src[1];
        if (!is_product_of_weights(*first, in))
            continue;
        ggml_tensor **place = first + product_length(first, end);
        for (ggml_tensor **node = place; node < end && node - first < search_distance; node++) {
            const bool overwrites_input = !is_view_or_leaf(*node) && root_of(*node) == root_of(in);
            if (overwrites_input)
                break;
            if (is_product_of_weights(*node, in)) {
                std::rotate(place, node, node + product_length(node, end));
                break;
            }
        }
    }
}

} // namespace ggml_tgrt
