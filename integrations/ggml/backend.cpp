#include "backend.hpp"

#include "buffer.hpp"
#include "graph.hpp"
#include "weights.hpp"

#include <algorithm>

namespace ggml_tgrt {
namespace {

// A model has one graph for each run of nodes that stays on this backend.
constexpr size_t max_programs = 4096;

ggml_guid guid = {0x74, 0x67, 0x72, 0x74, 0x5e, 0x1b, 0x4c, 0x07,
                  0x9a, 0x33, 0xd2, 0x6f, 0x80, 0x41, 0xc5, 0xe9};

// A signal, and the value that its last recording sets.
struct Event {
    Owned<tg_signal, tg_signal_free> signal;
    uint64_t value = 0;
};

struct Backend {
    Device &device;
    Owned<tg_queue, tg_queue_free> queue;
    Context context;
    Event copied; // orders another backend after this one's copies to it
    int threads = 0;
    ggml_abort_callback abort = nullptr;
    void *abort_data = nullptr;
};

Backend &backend_of(ggml_backend_t backend) { return *static_cast<Backend *>(backend->context); }
Event &event_of(ggml_backend_event_t event) { return *static_cast<Event *>(event->context); }

Event make_event() {
    tg_signal *signal;
    check(tg_signal_create(&signal));
    return {Owned<tg_signal, tg_signal_free>(signal), 0};
}

void record(Backend &backend, Event &event) {
    check(tg_queue_signal(backend.queue.get(), event.signal.get(), ++event.value));
}

void wait(Backend &backend, const Event &event) {
    check(tg_queue_wait(backend.queue.get(), event.signal.get(), event.value));
}

void synchronize(ggml_backend_t handle) {
    Backend &backend = backend_of(handle);
    backend.device.attempt("finish the queued work",
                           [&] { check(tg_queue_sync(backend.queue.get())); });
}

void free_backend(ggml_backend_t handle) {
    synchronize(handle);
    Device &device = backend_of(handle).device;
    {
        std::unique_lock lock(device.mutex);
        device.programs.erase(handle);
    }
    delete &backend_of(handle);
    delete handle;
}

// Only pinned memory can be copied asynchronously. Other memory is copied before returning.
void set_tensor_async(ggml_backend_t handle, ggml_tensor *tensor, const void *data, size_t offset,
                      size_t size) {
    Backend &backend = backend_of(handle);
    const auto pinned = find_pinned(backend.device, data, size);
    if (!pinned.first) {
        synchronize(handle);
        return ggml_backend_tensor_set(tensor, data, offset, size);
    }
    backend.device.attempt("write a tensor", [&] {
        auto lock = unpack_range(buffer_of(tensor), offset_of(tensor) + offset, size);
        check(tg_copy(backend.queue.get(), buffer_of(tensor).memory.get(),
                      offset_of(tensor) + offset, pinned.first, pinned.second, size));
    });
}

void get_tensor_async(ggml_backend_t handle, const ggml_tensor *tensor, void *data, size_t offset,
                      size_t size) {
    Backend &backend = backend_of(handle);
    const auto pinned = find_pinned(backend.device, data, size);
    if (!pinned.first) {
        synchronize(handle);
        return ggml_backend_tensor_get(tensor, data, offset, size);
    }
    backend.device.attempt("read a tensor", [&] {
        auto lock = unpack_range(buffer_of(tensor), offset_of(tensor) + offset, size);
        check(tg_copy(backend.queue.get(), pinned.first, pinned.second,
                      buffer_of(tensor).memory.get(), offset_of(tensor) + offset, size));
    });
}

// The copy follows the source's work, and the destination's later work follows the copy.
bool copy_tensor_async(ggml_backend_t source, ggml_backend_t destination, const ggml_tensor *from,
                       ggml_tensor *to) {
    if (source->guid != &guid || !is_on_a_device(from) || !is_on_a_device(to) || is_weight(from) ||
        is_weight(to))
        return false;
    Backend &sender = backend_of(source), &receiver = backend_of(destination);
    receiver.device.attempt("copy a tensor", [&] {
        record(receiver, receiver.copied);
        wait(sender, receiver.copied);
        queue_copy(sender.queue.get(), from, to);
        record(sender, sender.copied);
        wait(receiver, sender.copied);
    });
    return true;
}

// Returns the graph's program, and translates the graph unless it is the one from last time.
tgk_program *program_for(ggml_backend_t handle, const ggml_cgraph *graph, SharedLock &lock) {
    Backend &backend = backend_of(handle);
    Programs &programs = backend.device.programs.at(handle);
    const auto found = programs.find(graph->nodes[0]);
    if (found != programs.end() && graph->uid != 0 && found->second.uid == graph->uid)
        return found->second.program.get();

    arrange_weights(backend.device, graph, lock);
    if (programs.size() >= max_programs)
        programs.clear();
    CachedProgram &cached = programs[graph->nodes[0]];
    if (!cached.program)
        cached.program = make_program(backend.context.get());
    cached.uid = 0;
    tgk_program_clear(cached.program.get());
    translate_graph(cached.program.get(), graph);
    cached.uid = graph->uid;
    return cached.program.get();
}

uint32_t should_abort(void *user) {
    const Backend &backend = *static_cast<Backend *>(user);
    return backend.abort(backend.abort_data);
}

ggml_status compute(ggml_backend_t handle, ggml_cgraph *graph) {
    Backend &backend = backend_of(handle);
    return guarded("compute a graph", [&] {
        if (backend.device.has_failed)
            throw Error(TG_ERROR_DEVICE_FAULT,
                        "an earlier transfer or kernel on this device failed");
        if (graph->n_nodes == 0)
            return;
        std::shared_lock lock(backend.device.mutex);
        check_kernels(tgk_program_run(program_for(handle, graph, lock),
                                      backend.abort ? should_abort : nullptr, &backend));
        // On the CPU the calling thread is one of those that compute, as in ggml's own backend. So
        // no other backend's threads run meanwhile, and compete for the cores.
        if (backend.device.is_host())
            check(tg_queue_sync(backend.queue.get()));
    });
}

ggml_backend_i backend_interface() {
    ggml_backend_i interface{};
    interface.get_name = [](ggml_backend_t handle) {
        return ggml_backend_dev_name(handle->device);
    };
    interface.free = free_backend;
    interface.set_tensor_async = set_tensor_async;
    interface.get_tensor_async = get_tensor_async;
    interface.cpy_tensor_async = copy_tensor_async;
    interface.synchronize = synchronize;
    interface.graph_compute = compute;
    interface.event_record = [](ggml_backend_t handle, ggml_backend_event_t event) {
        Backend &backend = backend_of(handle);
        backend.device.attempt("record an event", [&] { record(backend, event_of(event)); });
    };
    interface.event_wait = [](ggml_backend_t handle, ggml_backend_event_t event) {
        Backend &backend = backend_of(handle);
        backend.device.attempt("wait for an event", [&] { wait(backend, event_of(event)); });
    };
    interface.graph_optimize = [](ggml_backend_t, ggml_cgraph *graph,
                                  ggml_backend_graph_optimize_params *params) {
        guarded("optimise a graph", [&] { prepare_for_fusion(graph, params); });
    };
    return interface;
}

} // namespace

ggml_backend_t create_backend(Device &device, ggml_backend_dev_t owner) {
    ggml_backend_t result = nullptr;
    guarded("create a backend", [&] {
        std::unique_ptr<Backend> backend(new Backend{device, {}, {}, make_event()});
        tg_queue *queue;
        check(tg_queue_create(device.handle, &queue));
        backend->queue.reset(queue);
        backend->context = make_context(device.handle, queue);
        std::unique_ptr<ggml_backend> handle(
            new ggml_backend{&guid, backend_interface(), owner, {}});
        std::unique_lock lock(device.mutex);
        device.programs[handle.get()];
        handle->context = backend.release();
        result = handle.release();
    });
    return result;
}

ggml_backend_event_t create_event(ggml_backend_dev_t owner) {
    ggml_backend_event_t result = nullptr;
    guarded("create an event",
            [&] { result = new ggml_backend_event{owner, new Event(make_event())}; });
    return result;
}

void free_event(ggml_backend_dev_t, ggml_backend_event_t event) {
    delete &event_of(event);
    delete event;
}

void wait_for_event(Device &device, ggml_backend_event_t handle) {
    const Event &event = event_of(handle);
    device.attempt("wait for an event",
                   [&] { check(tg_signal_wait(event.signal.get(), event.value, TG_FOREVER)); });
}

void set_thread_count(ggml_backend_t handle, int threads) {
    Backend &backend = backend_of(handle);
    if (threads == backend.threads)
        return;
    guarded("set the thread count", [&] {
        check_kernels(tgk_context_set_threads(backend.context.get(),
                                              static_cast<uint32_t>(std::max(threads, 0))));
        backend.threads = threads;
        // The tiling depends on the count, so the graphs must be translated again.
        std::shared_lock lock(backend.device.mutex);
        for (auto &entry : backend.device.programs.at(handle))
            entry.second.uid = 0;
    });
}

void set_abort_callback(ggml_backend_t handle, ggml_abort_callback callback, void *data) {
    backend_of(handle).abort = callback;
    backend_of(handle).abort_data = data;
}

} // namespace ggml_tgrt
