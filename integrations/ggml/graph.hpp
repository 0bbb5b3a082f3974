// Translates whole graphs, and fuses their nodes where that is safe.
#pragma once

#include "tensor.hpp"

namespace ggml_tgrt {

// Before ggml allocates a graph: orders its nodes for fusion, and has ggml keep each fused
// operation's input apart from its outputs.
void prepare_for_fusion(ggml_cgraph *graph, ggml_backend_graph_optimize_params *params);

// Adds the graph's operations to `program`. The caller holds the device's mutex.
void translate_graph(tgk_program *program, const ggml_cgraph *graph);

} // namespace ggml_tgrt
