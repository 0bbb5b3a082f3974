#include "buffer.hpp"

#include "weights.hpp"

#include <algorithm>

namespace ggml_tgrt {
namespace {

Device &device_of(ggml_backend_buffer_type_t type) { return *static_cast<Device *>(type->context); }

// Buffers are few and long-lived, so their memory bypasses the pool and returns to the system.
OwnedBuffer allocate(Device &device, size_t size, uint32_t flags) {
    // The system promises more memory than it has, and would kill the process that then used it.
    if (device.is_host() && size > device.free_bytes())
        throw Error(TG_ERROR_OUT_OF_MEMORY, "out of memory: " + std::to_string(size >> 20) +
                                                " MiB are needed, and " + device.name + " has " +
                                                std::to_string(device.free_bytes() >> 20) +
                                                " MiB left");
    const tg_alloc_options options{sizeof options, TG_MEM_UNPOOLED | flags};
    tg_buffer *memory;
    check(tg_alloc(device.handle, size, &options, &memory));
    return OwnedBuffer(memory);
}

void sync_default_queue(Device &device) {
    tg_queue *queue;
    check(tg_device_queue(device.handle, &queue));
    check(tg_queue_sync(queue));
}

void fill(Buffer &buffer, size_t offset, size_t size, uint8_t value) {
    buffer.device.attempt("fill a buffer", [&] {
        auto lock = unpack_range(buffer, offset, size);
        check(tg_fill(nullptr, buffer.memory.get(), offset, size, &value, 1));
        sync_default_queue(buffer.device);
    });
}

void free_buffer(ggml_backend_buffer_t freed) {
    std::unique_ptr<Buffer> buffer(static_cast<Buffer *>(freed->context));
    std::unique_lock lock(buffer->device.mutex);
    buffer->device.discard_programs();
}

void set_tensor(ggml_backend_buffer_t, ggml_tensor *tensor, const void *data, size_t offset,
                size_t size) {
    Buffer &buffer = buffer_of(tensor);
    buffer.device.attempt("write a tensor", [&] {
        auto lock = unpack_range(buffer, offset_of(tensor) + offset, size);
        check(tg_write(buffer.memory.get(), offset_of(tensor) + offset, data, size));
        sync_default_queue(buffer.device);
    });
}

void get_tensor(ggml_backend_buffer_t, const ggml_tensor *tensor, void *data, size_t offset,
                size_t size) {
    Buffer &buffer = buffer_of(tensor);
    buffer.device.attempt("read a tensor", [&] {
        auto lock = unpack_range(buffer, offset_of(tensor) + offset, size);
        check(tg_read(buffer.memory.get(), offset_of(tensor) + offset, data, size));
    });
}

// Declining makes ggml copy through the host, by the two functions above, which unpack weights.
bool copy_tensor(ggml_backend_buffer_t, const ggml_tensor *from, ggml_tensor *to) {
    if (!is_on_a_device(from) || is_weight(from) || is_weight(to))
        return false;
    Device &device = buffer_of(to).device;
    device.attempt("copy a tensor", [&] {
        queue_copy(nullptr, from, to);
        sync_default_queue(device);
    });
    return true;
}

ggml_backend_buffer_i buffer_interface() {
    ggml_backend_buffer_i interface{};
    interface.free_buffer = free_buffer;
    interface.get_base = [](ggml_backend_buffer_t) {
        return reinterpret_cast<void *>(buffer_address);
    };
    interface.memset_tensor = [](ggml_backend_buffer_t, ggml_tensor *tensor, uint8_t value,
                                 size_t offset, size_t size) {
        fill(buffer_of(tensor), offset_of(tensor) + offset, size, value);
    };
    interface.set_tensor = set_tensor;
    interface.get_tensor = get_tensor;
    interface.cpy_tensor = copy_tensor;
    interface.clear = [](ggml_backend_buffer_t buffer, uint8_t value) {
        fill(*static_cast<Buffer *>(buffer->context), 0, buffer->size, value);
    };
    // New tensors are about to take the place of the old ones.
    interface.reset = [](ggml_backend_buffer_t reset) {
        auto &buffer = *static_cast<Buffer *>(reset->context);
        buffer.device.attempt("reset a buffer", [&] { unpack_range(buffer, 0, reset->size); });
    };
    return interface;
}

ggml_backend_buffer_t allocate_on_device(ggml_backend_buffer_type_t type, size_t size) {
    ggml_backend_buffer_t result = nullptr;
    guarded("allocate a buffer", [&] {
        auto *buffer = new Buffer{device_of(type), allocate(device_of(type), size, 0), {}, {}};
        result = ggml_backend_buffer_init(type, buffer_interface(), buffer, size);
    });
    return result;
}

// The result is one of ggml's CPU buffers, with its own way of being freed.
ggml_backend_buffer_t allocate_pinned(ggml_backend_buffer_type_t type, size_t size) {
    Device &device = device_of(type);
    ggml_backend_buffer_t result = nullptr;
    guarded("allocate pinned memory", [&] {
        OwnedBuffer memory = allocate(device, size, TG_MEM_HOST);
        tg_buffer_info info{};
        info.struct_size = sizeof info;
        check(tg_buffer_query(memory.get(), &info));
        std::lock_guard lock(device.host_mutex);
        device.host_buffers[static_cast<char *>(info.host_pointer)] = {std::move(memory), size};
        result = ggml_backend_cpu_buffer_from_ptr(info.host_pointer, size);
    });
    if (!result)
        return ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size);
    result->buft = type;
    result->iface.free_buffer = [](ggml_backend_buffer_t buffer) {
        Device &owner = device_of(buffer->buft);
        std::lock_guard lock(owner.host_mutex);
        owner.host_buffers.erase(static_cast<char *>(ggml_backend_buffer_get_base(buffer)));
    };
    return result;
}

} // namespace

void init_buffer_types(Device &device, ggml_backend_dev_t owner) {
    using Type = ggml_backend_buffer_type_t;
    ggml_backend_buffer_type_i interface{};
    interface.get_name = [](Type type) { return device_of(type).name.c_str(); };
    interface.alloc_buffer = allocate_on_device;
    interface.get_alignment = [](Type) -> size_t { return 128; };
    interface.get_max_size = [](Type type) -> size_t {
        return device_of(type).info.max_buffer_size;
    };
    interface.get_alloc_size = [](Type, const ggml_tensor *tensor) {
        return allocation_size(tensor);
    };
    device.buffer_type = {interface, owner, &device};

    interface = ggml_backend_cpu_buffer_type()->iface;
    interface.get_name = [](Type type) { return device_of(type).host_buffer_name.c_str(); };
    interface.alloc_buffer = allocate_pinned;
    device.host_buffer_type = {interface, owner, &device};
}

bool is_on_a_device(const ggml_tensor *tensor) {
    const ggml_backend_buffer *buffer = root_of(tensor)->buffer;
    return buffer && buffer->iface.free_buffer == free_buffer;
}

std::pair<tg_buffer *, size_t> find_pinned(Device &device, const void *address, size_t size) {
    std::lock_guard lock(device.host_mutex);
    auto found = device.host_buffers.upper_bound(static_cast<const char *>(address));
    if (found == device.host_buffers.begin())
        return {};
    const auto &[start, buffer] = *--found;
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
    return {offset + size <= buffer.second ? buffer.first.get() : nullptr, offset};
}

void queue_copy(tg_queue *queue, const ggml_tensor *from, const ggml_tensor *to) {
    check(tg_copy(queue, buffer_of(to).memory.get(), offset_of(to), buffer_of(from).memory.get(),
                  offset_of(from), ggml_nbytes(from)));
}

} // namespace ggml_tgrt
