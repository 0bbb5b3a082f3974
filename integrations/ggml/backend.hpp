// ggml's backends and events, which are libtgrt's queues and signals.
#pragma once

#include "device.hpp"

namespace ggml_tgrt {

// These two return null if they fail.
ggml_backend_t create_backend(Device &device, ggml_backend_dev_t owner);
ggml_backend_event_t create_event(ggml_backend_dev_t owner);

void free_event(ggml_backend_dev_t owner, ggml_backend_event_t event);
void wait_for_event(Device &device, ggml_backend_event_t event);

void set_thread_count(ggml_backend_t backend, int threads);
void set_abort_callback(ggml_backend_t backend, ggml_abort_callback callback, void *data);

} // namespace ggml_tgrt
