// Devices, which create buffers, kernels, queues and graphs.
#ifndef TGRT_DEVICE_HPP
#define TGRT_DEVICE_HPP

#include "queue.hpp"
#include "tensors.hpp"

namespace tgrt {

namespace detail {

struct NoRelease {
    void operator()() const noexcept {}
};

// Returns the buffer that `call(options)` creates. That buffer then owns `release`.
template <class T, class Release, class Call> auto with_release(Release release, Call call) {
    auto owned = std::make_unique<Release>(std::move(release));
    auto options = sized<tg_wrap_options>();
    options.flags = std::is_const_v<T> ? TG_BUFFER_READ_ONLY : 0;
    options.user = owned.get();
    options.release = [](void *user) {
        const std::unique_ptr<Release> function(static_cast<Release *>(user));
        try {
            (*function)();
        } catch (...) {
            // The buffer is gone, so there is no call left to fail.
        }
    };
    Buffer<std::remove_const_t<T>> buffer(call(&options));
    static_cast<void>(owned.release());
    return buffer;
}

} // namespace detail

// Returns the names of this machine's devices.
inline std::vector<std::string> devices() {
    const char *const *names = nullptr;
    const auto count = detail::out<std::size_t>(tg_device_list, &names);
    return std::vector<std::string>(names, names + count);
}

class Device : public detail::Owner<tg_device, tg_device_close> {
  public:
    using Owner::Owner;
    Device() noexcept = default;
    explicit Device(const std::string &name)
        : Owner(detail::out<tg_device *>(tg_device_open, detail::c_string(name, "device name"))) {}

    // Opens the device that TGRT_DEVICE names, or else the CPU.
    static Device open_default() {
        return Device(detail::out<tg_device *>(tg_device_open, nullptr));
    }
    static Device adopt(const std::string &kind, std::uint64_t context, std::uint64_t device) {
        const char *text = detail::c_string(kind, "kind");
        return Device(detail::out<tg_device *>(tg_device_adopt, text, context, device));
    }

    tg_device_info info() const { return detail::query<tg_device_info>(tg_device_query, get()); }
    void sync() const { check(tg_sync(get())); }
    // Returns false on a timeout.
    [[nodiscard]] bool sync_for(Timeout timeout) const {
        return detail::finished_in_time(tg_sync_timeout(get(), detail::nanoseconds(timeout)));
    }
    void unlink() const { check(tg_device_unlink(get())); }

    tg_pool_info pool_info() const { return detail::query<tg_pool_info>(tg_pool_query, get()); }
    void trim_pool(std::uint64_t keep_bytes = 0) const { check(tg_pool_trim(get(), keep_bytes)); }
    void set_pool_limit(std::uint64_t limit) const { check(tg_pool_set_limit(get(), limit)); }

    // Allocates `count` elements. `flags` are TG_MEM_ flags.
    template <class T = std::byte>
    Buffer<T> alloc(std::size_t count, std::uint32_t flags = 0) const {
        auto options = detail::sized<tg_alloc_options>();
        options.flags = flags;
        return Buffer<T>(make(tg_alloc, detail::bytes_of<T>(count), &options));
    }

    // Copies an array, vector or span into a new buffer.
    template <class Range> auto array(const Range &values) const {
        auto buffer = alloc<std::decay_t<decltype(*std::data(values))>>(std::size(values));
        buffer.write(values);
        return buffer;
    }

    // Shares host memory without copying; the buffer is read-only if T is const. The memory must
    // stay valid until `on_release()` is called, on any thread. Its exceptions are ignored.
    template <class T, class Release = detail::NoRelease>
    auto wrap(T *memory, std::size_t count, Release on_release = {}) const {
        return detail::with_release<T>(std::move(on_release), [&](const tg_wrap_options *options) {
            void *address = const_cast<std::remove_const_t<T> *>(memory);
            return make(tg_wrap, address, detail::bytes_of<T>(count), options);
        });
    }

    // Like wrap(), for a cl_mem or a GPU pointer.
    template <class T = std::byte, class Release = detail::NoRelease>
    auto adopt_buffer(std::uint64_t native, std::size_t count, Release on_release = {}) const {
        return detail::with_release<T>(std::move(on_release), [&](const tg_wrap_options *options) {
            return make(tg_buffer_adopt, native, detail::bytes_of<T>(count), options);
        });
    }

    // Shares a DISK buffer, or another device's host-visible buffer. `flags` are TG_MAP_ flags.
    template <class T> Buffer<T> map(const Buffer<T> &source, std::uint32_t flags = 0) const {
        auto options = detail::sized<tg_map_options>();
        options.flags = flags;
        return Buffer<T>(make(tg_map, source.get(), &options));
    }

    // On success the buffer owns the tensor.
    Buffer<> from_dlpack(DLManagedTensorVersioned *tensor) const {
        return Buffer<>(make(tg_dlpack_import, tensor));
    }

    // Creates a 2-D RGBA image. Given `pixels`, the image shares that buffer's memory.
    template <class T = std::byte>
    Buffer<T> image(std::uint32_t dtype, std::uint32_t width, std::uint32_t height,
                    const Buffer<T> *pixels = nullptr, std::size_t row_pitch_bytes = 0) const {
        auto options = detail::sized<tg_image_options>();
        options.dtype = dtype;
        options.width = width;
        options.height = height;
        options.buffer = pixels ? detail::require_handle(pixels->get(), "buffer") : nullptr;
        options.row_pitch = row_pitch_bytes;
        return image<T>(options);
    }

    // Creates an image of any type and format. `options.struct_size` need not be set.
    template <class T = std::byte> Buffer<T> image(tg_image_options options) const {
        options.struct_size = sizeof options;
        return Buffer<T>(make(tg_image_create, &options));
    }

    Kernel compile(const std::string &source, const std::string &entry,
                   const CompileOptions &options = {}) const {
        const char *text = detail::c_string(source, "source");
        const char *name = detail::c_string(entry, "entry");
        return detail::with_options(options, [&](const tg_compile_options *raw) {
            return Kernel(detail::out<tg_kernel *>(tg_compile, get(), text, name, raw));
        });
    }
    // Compiles the sources in parallel.
    std::vector<Binary> compile_all(const std::vector<std::string> &sources,
                                    const CompileOptions &options = {}) const {
        return detail::compile(detail::require_handle(get(), "device"), nullptr, sources, options);
    }
    Kernel load(const Binary &binary, const std::string &entry) const {
        const char *name = detail::c_string(entry, "entry");
        return Kernel(detail::out<tg_kernel *>(tg_kernel_load, get(), binary.get(), name));
    }

    // Loads a safetensors model. `progress` works as in tgrt::load.
    template <class Progress = detail::NoProgress>
    Tensors load_tensors(const std::string &path, Progress progress = {}) const {
        const char *text = detail::c_string(path, "path");
        Tensors tensors;
        detail::with_progress(progress, [&](const tg_load_options *options) {
            tg_tensors *raw = nullptr;
            const tg_status status = tg_tensors_load(get(), text, options, &raw);
            tensors.reset(raw);
            return status;
        });
        return tensors;
    }

    // Loads a bundle. `flags` are TG_BUNDLE_ flags.
    Bundle load_bundle(const std::string &path, std::uint32_t flags = 0) const {
        auto options = detail::sized<tg_bundle_options>();
        options.flags = flags;
        const char *text = detail::c_string(path, "path");
        return Bundle(detail::out<tg_bundle *>(tg_bundle_load, get(), text, &options));
    }

    // Returns the default queue, which is valid while this Device is open.
    QueueRef queue() const { return QueueRef(detail::out<tg_queue *>(tg_device_queue, get())); }
    Queue create_queue() const { return Queue(detail::out<tg_queue *>(tg_queue_create, get())); }
    Queue adopt_queue(std::uint64_t native) const {
        return Queue(detail::out<tg_queue *>(tg_queue_adopt, get(), native));
    }
    Recorder record() const { return Recorder(detail::out<tg_queue *>(tg_graph_begin, get())); }

  private:
    template <class Function, class... Args>
    tg_buffer *make(Function function, Args... args) const {
        return detail::out<tg_buffer *>(function, get(), args...);
    }
};

} // namespace tgrt

#endif
