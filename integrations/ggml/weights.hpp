// Decides which weights are packed.
//
// A matrix in a buffer of weights is packed in place when a graph first multiplies by it. It is
// unpacked before anything else touches its bytes, so ggml always sees its own layout.
#pragma once

#include "tensor.hpp"

namespace ggml_tgrt {

// The size to allocate for a tensor, with room for the padding that packing adds.
size_t allocation_size(const ggml_tensor *tensor);

// Gives each weight the layout that `graph` needs. `lock` holds the device's mutex before and
// after, but is released for any change.
void arrange_weights(Device &device, const ggml_cgraph *graph, SharedLock &lock);

// Unpacks what overlaps `size` bytes of a buffer. They stay unpacked while the result is held.
SharedLock unpack_range(Buffer &buffer, size_t offset, size_t size);

} // namespace ggml_tgrt
