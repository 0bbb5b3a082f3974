#include "weights.hpp"

#include <algorithm>
#include <vector>

namespace ggml_tgrt {
namespace {

// A matrix with fewer rows gains little from packing, and would be mostly padding.
constexpr int64_t min_packed_rows = 16;

size_t packed_size(const ggml_tensor *tensor) {
    const tgk_tensor layout = layout_of(tensor);
    bool is_matrix =
        tensor->op == GGML_OP_NONE && !tensor->view_src && tensor->ne[1] >= min_packed_rows;
    return is_matrix ? static_cast<size_t>(tgk_packed_bytes(&layout)) : 0;
}

struct Matrix {
    Buffer *buffer;
    tgk_tensor tensor;
};

// Packs each matrix that is not packed, and unpacks each that is. The caller holds the mutex
// exclusively.
void toggle_packing(Device &device, const std::vector<Matrix> &changes) {
    check(tg_sync(device.handle));
    device.discard_programs();
    Program program = make_program(device.packing.get());
    for (const auto &[buffer, matrix] : changes)
        check_kernels((matrix.packed ? tgk_unpack : tgk_pack)(program.get(), &matrix));
    check_kernels(tgk_program_run(program.get(), nullptr, nullptr));
    for (auto [buffer, matrix] : changes) {
        const auto offset = static_cast<size_t>(matrix.offset);
        matrix.packed = !matrix.packed;
        if (matrix.packed)
            buffer->packed[offset] = matrix;
        else
            buffer->packed.erase(offset);
    }
    check(tg_sync(device.handle));
}

// Calls `visit(weight, node, is_whole_matrix)` for each use of a weight. A whole matrix is the
// first source of its node, and not a view.
template <class Visit> void for_each_use(const ggml_cgraph *graph, Visit visit) {
    for (int i = 0; i < graph->n_nodes; i++) {
        const ggml_tensor *node = graph->nodes[i];
        if (is_view_or_leaf(node))
            continue;
        if (is_weight(node))
            visit(root_of(node), node, false);
        for (int s = 0; s < GGML_MAX_SRC; s++)
            if (const ggml_tensor *source = node->src[s]; source && is_weight(source))
                visit(root_of(source), node, s == 0 && !source->view_src);
    }
}

// The weights whose layout `graph` needs changed, and whether each is to be packed.
std::map<const ggml_tensor *, bool> wanted_changes(const ggml_cgraph *graph) {
    std::map<const ggml_tensor *, bool> wanted;
    for_each_use(graph, [&](const ggml_tensor *weight, const ggml_tensor *node, bool is_whole) {
        const Buffer &buffer = buffer_of(weight);
        if (packed_size(weight) == 0 || buffer.never_packed.count(offset_of(weight)))
            return;
        if (!is_whole || (node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_GET_ROWS))
            wanted[weight] = false;
        else if (node->op == GGML_OP_MUL_MAT && !buffer.packed.count(offset_of(weight)))
            wanted.emplace(weight, true);
    });
    return wanted;
}

std::vector<Matrix> packed_in(Buffer &buffer, size_t offset, size_t size) {
    std::vector<Matrix> found;
    for (const auto &[start, matrix] : buffer.packed)
        if (start < offset + size &&
            offset < start + static_cast<size_t>(tgk_packed_bytes(&matrix)))
            found.push_back({&buffer, matrix});
    return found;
}

} // namespace

size_t allocation_size(const ggml_tensor *tensor) {
    return std::max(ggml_nbytes(tensor), packed_size(tensor));
}

void arrange_weights(Device &device, const ggml_cgraph *graph, SharedLock &lock) {
    while (!wanted_changes(graph).empty()) {
        lock.unlock();
        {
            std::unique_lock exclusive(device.mutex);
            const auto wanted = wanted_changes(graph);
            std::vector<Matrix> changes;
            for (auto [weight, pack] : wanted)
                if (tgk_tensor matrix = locate(weight); matrix.packed != pack)
                    changes.push_back({&buffer_of(weight), matrix});
            toggle_packing(device, changes);
            for (auto [weight, pack] : wanted)
                if (!pack)
                    buffer_of(weight).never_packed.insert(offset_of(weight));
        }
        lock.lock();
    }
}

SharedLock unpack_range(Buffer &buffer, size_t offset, size_t size) {
    std::shared_lock lock(buffer.device.mutex);
    while (!packed_in(buffer, offset, size).empty()) {
        lock.unlock();
        {
            std::unique_lock exclusive(buffer.device.mutex);
            toggle_packing(buffer.device, packed_in(buffer, offset, size));
        }
        lock.lock();
    }
    return lock;
}

} // namespace ggml_tgrt
