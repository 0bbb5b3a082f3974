#include "graph.hpp"

#include "patterns.hpp"

namespace ggml_tgrt {
namespace {

// ggml reuses a tensor's memory after the last node that reads it. A fused operation reads all its
// inputs until it ends, so an output may have been placed over one of them.
bool overlap(const ggml_tensor *a, const ggml_tensor *b) {
    return a && b && a->data && b->data && &buffer_of(a) == &buffer_of(b) &&
           offset_of(a) < offset_of(b) + ggml_nbytes(b) &&
           offset_of(b) < offset_of(a) + ggml_nbytes(a);
}

bool is_disjoint_or_identical(const ggml_tensor *out, const ggml_tensor *in) {
    return !overlap(out, in) || (out->data == in->data && ggml_are_same_stride(out, in));
}

bool is_safe(const LinearPattern &pattern) {
    for (const ProductPattern &product : pattern.products) {
        if (overlap(product.out, pattern.in) ||
            !is_disjoint_or_identical(product.out, product.residual))
            return false;
        for (const ProductPattern &other : pattern.products)
            if (other.out != product.out && overlap(product.out, other.out))
                return false;
    }
    return true;
}

tgk_normalisation normalisation_of(const NormPattern &pattern) {
    if (!pattern.norm)
        return {};
    tgk_normalisation norm = ggml_tgrt::normalisation_of(pattern.norm);
    norm.gain = locate(pattern.gain);
    norm.bias = locate(pattern.bias);
    return norm;
}

bool add(tgk_program *program, const LinearPattern &pattern) {
    tgk_linear_op op{};
    op.in = locate(pattern.in);
    op.norm = normalisation_of(pattern.norm);
    for (const auto &[weights, bias, residual, out] : pattern.products)
        op.products[op.count++] = {locate(out), locate(weights), locate(bias), locate(residual)};
    op.activation = pattern.activation;
    op.gated = pattern.gated;
    return is_safe(pattern) && tgk_linear(program, &op) == TG_OK;
}

bool add(tgk_program *program, const NormPattern &pattern) {
    const ggml_tensor *in = pattern.norm->src[0];
    const tgk_norm_op op{locate(pattern.out), locate(in), normalisation_of(pattern)};
    return is_disjoint_or_identical(pattern.out, in) && tgk_norm(program, &op) == TG_OK;
}

// Adds the longest pattern that starts at `position` and moves past it, or returns false.
bool add_fused(tgk_program *program, Matcher &position, bool fuses_norms) {
    auto take = [&](auto match) {
        Matcher matcher = position;
        const auto pattern = match(matcher);
        const bool added = pattern && add(program, *pattern);
        position = added ? matcher : position;
        return added;
    };
    const bool tries_linear = fuses_norms || position.node()->op == GGML_OP_MUL_MAT;
    return (tries_linear && (take([](Matcher &m) { return m.match_linear(TGK_MAX_PRODUCTS); }) ||
                             take([](Matcher &m) { return m.match_linear(1); }))) ||
           take([](Matcher &m) { return m.match_norm(); });
}

} // namespace

void prepare_for_fusion(ggml_cgraph *graph, ggml_backend_graph_optimize_params *params) {
    gather_products(graph);
    for (Matcher position(graph); position.node();) {
        Matcher matcher = position;
        if (const auto pattern = matcher.match_linear(TGK_MAX_PRODUCTS)) {
            params->add_alloc_dep(params->user_data, const_cast<ggml_tensor *>(pattern->in),
                                  const_cast<ggml_tensor *>(pattern->products.back().out));
            position = matcher;
        } else {
            position.advance();
        }
    }
}

void translate_graph(tgk_program *program, const ggml_cgraph *graph) {
    // A graph with no uid may be the part before an evaluation callback. The callback may read a
    // product's input, as llama-imatrix does, so a norm's result must then be stored.
    const bool fuses_norms = graph->uid != 0;
    Translator translator(program);
    for (Matcher position(graph); const ggml_tensor *node = position.node();) {
        if (add_fused(program, position, fuses_norms))
            continue;
        if (!ggml_is_empty(node) && !translator.add(node)) {
            const std::string name =
                std::string(ggml_op_desc(node)) + " node \"" + node->name + '"';
            throw Error(TG_ERROR_UNSUPPORTED, "the " + name + " is not supported");
        }
        position.advance();
    }
}

} // namespace ggml_tgrt
