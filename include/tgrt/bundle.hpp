// Bundles: exported models, and the instances that run them.
#ifndef TGRT_BUNDLE_HPP
#define TGRT_BUNDLE_HPP

#include "arguments.hpp"

namespace tgrt {

// Each call that is given no function means the bundle's only one.
class Instance : public detail::Owner<tg_instance, tg_instance_free> {
  public:
    using Owner::Owner;

    // A Buffer or buffer.at(offset) for an input or output, and an integer for a variable.
    template <class T> void bind(const std::string &name, const T &value) const {
        bind_in(nullptr, name, value);
    }
    template <class T>
    void bind(const std::string &function, const std::string &name, const T &value) const {
        bind_in(detail::c_string(function, "function"), name, value);
    }

    // The buffer of an input, output, state or weight. T is not checked against its dtype.
    template <class T = std::byte> Buffer<T> buffer(const std::string &name) const {
        return buffer_in(nullptr, name).as<T>();
    }
    template <class T = std::byte>
    Buffer<T> buffer(const std::string &function, const std::string &name) const {
        return buffer_in(detail::c_string(function, "function"), name).as<T>();
    }

    // These use the default queue. Any queue has run(instance) and reset_state(instance).
    void run() const { check(tg_instance_run(nullptr, get(), nullptr)); }
    void run(const std::string &function) const {
        check(tg_instance_run(nullptr, get(), detail::c_string(function, "function")));
    }
    void reset_state() const { check(tg_instance_reset(nullptr, get())); }

  private:
    template <class T>
    void bind_in(const char *function, const std::string &name, const T &value) const {
        const char *text = detail::c_string(name, "name");
        check(tg_instance_bind(get(), function, text, detail::to_arg(value)));
    }
    Buffer<> buffer_in(const char *function, const std::string &name) const {
        const char *text = detail::c_string(name, "name");
        return Buffer<>(detail::out<tg_buffer *>(tg_instance_buffer, get(), function, text));
    }
};

class Bundle : public detail::Owner<tg_bundle, tg_bundle_free> {
  public:
    using Owner::Owner;

    // Reads only what it says of itself. Device::load_bundle gives one that makes instances.
    static Bundle open(const std::string &path) {
        return Bundle(detail::out<tg_bundle *>(tg_bundle_open, detail::c_string(path, "path")));
    }
    // For an exporter. The blobs stay the caller's.
    static void write(const std::string &path, const std::string &manifest,
                      Span<tg_buffer *const> blobs) {
        check(tg_bundle_write(detail::c_string(path, "path"),
                              detail::c_string(manifest, "manifest"), blobs.data(), blobs.size()));
    }

    tg_bundle_info info() const { return detail::query<tg_bundle_info>(tg_bundle_query, get()); }
    std::vector<std::string> functions() const {
        const tg_bundle_info all = info();
        return std::vector<std::string>(all.functions, all.functions + all.function_count);
    }
    tg_bundle_tensor_info describe(std::size_t index) const {
        return detail::query<tg_bundle_tensor_info>(tg_bundle_describe, get(), index);
    }

    Instance instantiate() const {
        return Instance(detail::out<tg_instance *>(tg_instance_create, get()));
    }
};

} // namespace tgrt

#endif
