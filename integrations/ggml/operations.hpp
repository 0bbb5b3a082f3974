// Translates single nodes of ggml's graphs into operations of the kernel library.
#pragma once

#include "tensor.hpp"

#include <optional>
#include <vector>

namespace ggml_tgrt {

// The activation of a UNARY node or the gate of a GLU node, if the kernel library has it.
std::optional<tgk_function> activation_of(const ggml_tensor *node);

// The kind and epsilon of a node. The kind is TGK_NO_NORM if the node is not a norm.
tgk_normalisation normalisation_of(const ggml_tensor *node);

class Translator {
  public:
    // With a null program the translator only checks nodes, which need not be allocated. So the
    // code that says whether a node is supported is the code that runs it.
    explicit Translator(tgk_program *program) : program_(program) {}

    // Adds the node's operations, or returns false if it is not supported.
    bool add(const ggml_tensor *node);

  private:
    tgk_tensor operand(const ggml_tensor *tensor) const;
    tgk_map_op map_of(const ggml_tensor *node) const;
    tgk_scoring scoring_of(const ggml_tensor *node, int mask_source) const;

    bool add_map(const ggml_tensor *node, tgk_function function, float p = 0, float q = 0);
    bool add_arithmetic(const ggml_tensor *node, tgk_operator combine);
    bool add_gate(const ggml_tensor *node);
    bool add_copy(const ggml_tensor *node);
    bool add_concatenation(const ggml_tensor *node);
    bool add_indexed_copy(const ggml_tensor *node);
    bool add_product(const ggml_tensor *node);
    bool add_attention(const ggml_tensor *node);
    bool add_rope(const ggml_tensor *node);
    std::optional<tgk_tensor> rope_table(const ggml_tensor *node);

    tgk_program *program_;
    // Every layer rotates by the same angles. Each table is listed with the first node that used
    // it.
    std::vector<std::pair<const ggml_tensor *, tgk_tensor>> rope_tables_;
};

} // namespace ggml_tgrt
