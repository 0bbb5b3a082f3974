// Finds runs of nodes that the kernel library can do as one operation. It looks only at the graph's
// structure, so it also works before the tensors are allocated.
#pragma once

#include "operations.hpp"

namespace ggml_tgrt {

// A norm, then optionally a multiplication by a gain, and then the addition of a bias.
struct NormPattern {
    const ggml_tensor *norm = nullptr, *gain = nullptr, *bias = nullptr, *out = nullptr;
};

// A product, then optionally a bias, an activation and a residual.
struct ProductPattern {
    const ggml_tensor *weights = nullptr, *bias = nullptr, *residual = nullptr, *out = nullptr;
};

// Products of one input, which may come from a norm. A gate may combine two of them.
struct LinearPattern {
    NormPattern norm;
    const ggml_tensor *in = nullptr;
    std::vector<ProductPattern> products;
    tgk_function activation = TGK_IDENTITY;
    bool gated = false;
};

// A position among the nodes of a graph that compute something. Matching advances it.
class Matcher {
  public:
    explicit Matcher(const ggml_cgraph *graph) : graph_(graph) { advance(); }

    // The node at the position, or null at the end.
    ggml_tensor *node() const { return at_ < graph_->n_nodes ? graph_->nodes[at_] : nullptr; }
    void advance();

    std::optional<NormPattern> match_norm();
    std::optional<LinearPattern> match_linear(size_t max_products);

  private:
    bool last_has_uses(int uses) const;
    const ggml_tensor *match_operand(ggml_op op, const ggml_tensor *&value, bool is_weight_row);
    ProductPattern match_product();
    void match_ending(LinearPattern &pattern, const Matcher &after_first);

    const ggml_cgraph *graph_;
    int at_ = -1, last_ = -1;
};

// Moves products that have the same input next to each other, where match_linear finds them.
void gather_products(ggml_cgraph *graph);

} // namespace ggml_tgrt
