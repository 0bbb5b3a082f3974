// Where ggml's tensors are, and how the kernel library sees them.
#pragma once

#include "device.hpp"

#include <set>

namespace ggml_tgrt {

// The context of one of ggml's buffers. The device's mutex guards the two lists.
struct Buffer {
    Device &device;
    OwnedBuffer memory;
    std::map<size_t, tgk_tensor> packed; // the packed matrices, by offset
    std::set<size_t> never_packed;       // matrices that some operation needs in ggml's layout
};

// ggml only adds offsets to a buffer's address, so every buffer has this made-up one.
constexpr uintptr_t buffer_address = 0x1000;

inline const ggml_tensor *root_of(const ggml_tensor *tensor) {
    return tensor->view_src ? tensor->view_src : tensor;
}

inline Buffer &buffer_of(const ggml_tensor *tensor) {
    return *static_cast<Buffer *>(root_of(tensor)->buffer->context);
}

inline size_t offset_of(const ggml_tensor *tensor) {
    return reinterpret_cast<uintptr_t>(tensor->data) - buffer_address;
}

inline bool is_weight(const ggml_tensor *tensor) {
    const ggml_backend_buffer *buffer = root_of(tensor)->buffer;
    return buffer && buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

// Whether a node only names memory, and computes nothing.
inline bool is_view_or_leaf(const ggml_tensor *node) { return ggml_op_is_empty(node->op); }

// Returns TGK_NONE for a type that the kernels lack.
inline tgk_type type_of(ggml_type type) {
    switch (type) {
    case GGML_TYPE_F32:
        return TGK_F32;
    case GGML_TYPE_F16:
        return TGK_F16;
    case GGML_TYPE_BF16:
        return TGK_BF16;
    case GGML_TYPE_I32:
        return TGK_I32;
    case GGML_TYPE_I64:
        return TGK_I64;
    case GGML_TYPE_Q8_0:
        return TGK_Q8_0;
    case GGML_TYPE_Q4_0:
        return TGK_Q4_0;
    case GGML_TYPE_Q5_0:
        return TGK_Q5_0;
    case GGML_TYPE_Q4_K:
        return TGK_Q4_K;
    case GGML_TYPE_Q5_K:
        return TGK_Q5_K;
    case GGML_TYPE_Q6_K:
        return TGK_Q6_K;
    default:
        return TGK_NONE;
    }
}

// The type, shape and strides of a tensor that need not be allocated. Null gives an absent tensor.
inline tgk_tensor layout_of(const ggml_tensor *tensor) {
    tgk_tensor layout{};
    for (int axis = 0; tensor && axis < GGML_MAX_DIMS; axis++) {
        layout.type = type_of(tensor->type);
        layout.shape[axis] = tensor->ne[axis];
        layout.stride[axis] = static_cast<int64_t>(tensor->nb[axis]);
    }
    return layout;
}

// The same with its place in memory. The caller holds the device's mutex.
inline tgk_tensor locate(const ggml_tensor *tensor) {
    tgk_tensor located = layout_of(tensor);
    if (tensor && tensor->data) {
        const Buffer &buffer = buffer_of(tensor);
        located.buffer = buffer.memory.get();
        located.offset = static_cast<int64_t>(offset_of(tensor));
        located.packed = buffer.packed.count(offset_of(tensor)) != 0;
    }
    return located;
}

} // namespace ggml_tgrt
