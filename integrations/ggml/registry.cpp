// The entry point that ggml calls, and the list of devices.
#include "backend.hpp"
#include "buffer.hpp"
#include "operations.hpp"

#include <cstring>
#include <deque>

namespace ggml_tgrt {
namespace {

// A device as ggml lists it.
//
// llama.cpp keeps a model's table of token embeddings on the CPU backend, unless a device of the
// accelerator type takes it. Many models also multiply by that table, and would hold it twice. So a
// CPU is listed a second time, as an accelerator that shares its buffer type and only gathers rows.
struct Listing {
    Device &device;
    bool is_for_embeddings;
    std::string name, description;
    ggml_backend_device handle;
};

struct Registry {
    ggml_backend_reg handle{};
    std::deque<Device> devices;
    std::deque<Listing> listings;
};

Listing &listing_of(ggml_backend_dev_t handle) { return *static_cast<Listing *>(handle->context); }
Device &device_of(ggml_backend_dev_t handle) { return listing_of(handle).device; }
Registry &registry_of(ggml_backend_reg_t handle) {
    return *static_cast<Registry *>(handle->context);
}

void get_memory(ggml_backend_dev_t handle, size_t *free, size_t *total) {
    *free = device_of(handle).free_bytes();
    *total = device_of(handle).info.memory_size;
}

// llama.cpp puts layers only on GPUs. It calls one that shares the host's memory integrated.
enum ggml_backend_dev_type get_type(ggml_backend_dev_t handle) {
    if (listing_of(handle).is_for_embeddings)
        return GGML_BACKEND_DEVICE_TYPE_ACCEL;
    return device_of(handle).is_host() ? GGML_BACKEND_DEVICE_TYPE_IGPU
                                       : GGML_BACKEND_DEVICE_TYPE_GPU;
}

void get_props(ggml_backend_dev_t handle, ggml_backend_dev_props *props) {
    *props = {};
    props->name = listing_of(handle).name.c_str();
    props->description = listing_of(handle).description.c_str();
    get_memory(handle, &props->memory_free, &props->memory_total);
    props->type = get_type(handle);
    props->caps.async = props->caps.host_buffer = props->caps.events = true;
    // Weights are copied to be packed. On the host, a mapped file would double the memory in use.
    props->caps.mmap_support = !device_of(handle).is_host();
}

// llama.cpp asks whether a weight that stays on the CPU backend should be in pinned memory, by
// giving it an empty pinned buffer. On the CPU that gains nothing, and ggml could not repack it.
bool is_trial_of_pinned_weight(const Device &device, const ggml_tensor *node) {
    return std::any_of(node->src, node->src + GGML_MAX_SRC, [&](const ggml_tensor *source) {
        return source && source->buffer && source->buffer->size == 0 &&
               source->buffer->buft == &device.host_buffer_type;
    });
}

bool supports_op(ggml_backend_dev_t handle, const ggml_tensor *node) {
    if (device_of(handle).is_host() && is_trial_of_pinned_weight(device_of(handle), node))
        return false;
    if (listing_of(handle).is_for_embeddings && node->op != GGML_OP_GET_ROWS &&
        !is_view_or_leaf(node))
        return false;
    bool supported = false;
    guarded("check an operation", [&] { supported = Translator(nullptr).add(node); });
    return supported;
}

ggml_backend_device_i device_interface() {
    using Handle = ggml_backend_dev_t;
    ggml_backend_device_i interface{};
    interface.get_name = [](Handle handle) { return listing_of(handle).name.c_str(); };
    interface.get_description = [](Handle handle) {
        return listing_of(handle).description.c_str();
    };
    interface.get_memory = get_memory;
    interface.get_type = get_type;
    interface.get_props = get_props;
    interface.init_backend = [](Handle handle, const char *) {
        return create_backend(device_of(handle), handle);
    };
    interface.get_buffer_type = [](Handle handle) { return &device_of(handle).buffer_type; };
    interface.get_host_buffer_type = [](Handle handle) {
        return &device_of(handle).host_buffer_type;
    };
    interface.supports_op = supports_op;
    interface.supports_buft = [](Handle handle, ggml_backend_buffer_type_t type) {
        return type == &device_of(handle).buffer_type;
    };
    interface.event_new = create_event;
    interface.event_free = free_event;
    interface.event_synchronize = [](Handle handle, ggml_backend_event_t event) {
        wait_for_event(device_of(handle), event);
    };
    return interface;
}

Listing &add_listing(Registry &registry, Device &device, bool is_for_embeddings) {
    const std::string name = "TGRT" + std::to_string(registry.listings.size());
    const std::string about = is_for_embeddings
                                  ? "token embeddings of " + device.name + "; not for --device"
                                  : std::string(device.info.name) + ", " + device.info.description;
    registry.listings.push_back({device, is_for_embeddings, name, about, {}});
    Listing &listing = registry.listings.back();
    listing.handle = {device_interface(), &registry.handle, &listing};
    return listing;
}

bool is_real_gpu(const tg_device_info &info) {
    return (info.flags & (TG_DEVICE_GPU | TG_DEVICE_SIMULATED)) == TG_DEVICE_GPU;
}

// Lists the named device, if `accept` does not refuse its properties.
template <class Accept> void add_device(Registry &registry, const char *name, Accept accept) {
    tg_device *opened;
    check(tg_device_open(name, &opened));
    Owned<tg_device, tg_device_close> handle(opened);
    tg_device_info info{};
    info.struct_size = sizeof info;
    check(tg_device_query(opened, &info));
    if (!accept(info))
        return;
    tg_queue *queue;
    check(tg_device_queue(opened, &queue));
    Context packing = make_context(opened, queue);

    Device &device = registry.devices.emplace_back();
    device.handle = handle.release();
    device.info = info;
    device.packing = std::move(packing);
    Listing &listing = add_listing(registry, device, false);
    device.name = listing.name;
    device.host_buffer_name = listing.name + "_Host";
    init_buffer_types(device, &listing.handle);
}

// The first device is the one that TGRT_DEVICE names. llama.cpp spreads a model over every GPU that
// is listed, so only the other GPUs of the same kind follow it.
void add_devices(Registry &registry) {
    add_device(registry, nullptr, [](const tg_device_info &) { return true; });
    Device &first = registry.devices.front();
    if (first.is_host())
        add_listing(registry, first, true);
    if (!is_real_gpu(first.info))
        return;
    const char *const *names;
    size_t count;
    check(tg_device_list(&names, &count));
    for (size_t i = 0; i < count; i++)
        if (std::strncmp(names[i], first.info.kind, std::strlen(first.info.kind)) == 0)
            add_device(registry, names[i], [&](const tg_device_info &info) {
                return is_real_gpu(info) && std::strcmp(info.name, first.info.name) != 0;
            });
}

void *get_proc_address(ggml_backend_reg_t, const char *name) {
    if (std::strcmp(name, "ggml_backend_set_n_threads") == 0)
        return reinterpret_cast<void *>(set_thread_count);
    if (std::strcmp(name, "ggml_backend_set_abort_callback") == 0)
        return reinterpret_cast<void *>(set_abort_callback);
    return nullptr;
}

// The registry is never freed, since ggml may use its devices while the process exits.
ggml_backend_reg_t create_registry() {
    auto *registry = new Registry;
    ggml_backend_reg_i interface{};
    interface.get_name = [](ggml_backend_reg_t) { return "TGRT"; };
    interface.get_device_count = [](ggml_backend_reg_t handle) {
        return registry_of(handle).listings.size();
    };
    interface.get_device = [](ggml_backend_reg_t handle, size_t index) {
        return &registry_of(handle).listings[index].handle;
    };
    interface.get_proc_address = get_proc_address;
    registry->handle = {GGML_BACKEND_API_VERSION, interface, registry};
    guarded("open a device", [&] { add_devices(*registry); });
    return registry->listings.empty() ? nullptr : &registry->handle;
}

} // namespace
} // namespace ggml_tgrt

extern "C" __attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init() {
    static const ggml_backend_reg_t registry = ggml_tgrt::create_registry();
    return registry;
}
