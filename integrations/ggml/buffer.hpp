// ggml's buffer types: device memory, and pinned host memory.
#pragma once

#include "tensor.hpp"

namespace ggml_tgrt {

// Fills in the device's two buffer types, which ggml will say belong to `owner`.
void init_buffer_types(Device &device, ggml_backend_dev_t owner);

// Whether the tensor is in the device memory of any of this backend's devices.
bool is_on_a_device(const ggml_tensor *tensor);

// The pinned buffer that holds `size` bytes at `address`, and their offset. Null if there is none.
std::pair<tg_buffer *, size_t> find_pinned(Device &device, const void *address, size_t size);

// Queues a copy between tensors of the same layout. A null queue means the default one.
void queue_copy(tg_queue *queue, const ggml_tensor *from, const ggml_tensor *to);

} // namespace ggml_tgrt
