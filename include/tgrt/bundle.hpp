// Bundles: exported models, and the instances that run them.
#ifndef TGRT_BUNDLE_HPP
#define TGRT_BUNDLE_HPP

#include <map>

#include "arguments.hpp"

namespace tgrt {

namespace detail {

template <class Handle> class QueueCommands;

// Whether a buffer of `element` may hold a tensor of `dtype`. C++ lacks some dtypes, so uint8_t and
// uint16_t may hold narrow floats and bools, and float and double may hold complex numbers.
constexpr bool can_hold(std::uint32_t element, std::uint32_t dtype) noexcept {
    const bool is_integer = (dtype & 0xff) <= 1;
    return element == dtype || (element == TG_DTYPE_U8 && !is_integer && dtype >> 8 <= 8) ||
           (element == TG_DTYPE_U16 && (dtype == TG_DTYPE_F16 || dtype == TG_DTYPE_BF16)) ||
           (element == TG_DTYPE_F32 && dtype == TG_DTYPE_C64) ||
           (element == TG_DTYPE_F64 && dtype == TG_DTYPE_C128);
}

} // namespace detail

// A named value for one run: a Buffer, buffer.at(offset) or an integer. It borrows both arguments.
struct Binding : tg_binding {
    template <class T>
    Binding(const char *port, const T &given) : tg_binding{port, detail::to_arg(given)} {}
};

// A runnable copy of a bundle, with its own state. Overloads with no `function` use the bundle's
// only function. A Buffer's element type must match the tensor's dtype; this is checked only if the
// instance came from Bundle::instantiate.
class Instance : public detail::Owner<tg_instance, tg_instance_free> {
  public:
    using Owner::Owner;

    // Binds a Buffer or buffer.at(offset) to an input or output, or an integer to a variable.
    template <class T> void bind(const std::string &name, const T &value) const {
        bind_in(nullptr, name, value);
    }
    template <class T>
    void bind(const std::string &function, const std::string &name, const T &value) const {
        bind_in(detail::c_string(function, "function"), name, value);
    }

    // The buffer of an input, output, state or weight.
    template <class T = std::byte> Buffer<T> buffer(const std::string &name) const {
        return buffer_in<T>(nullptr, name);
    }
    template <class T = std::byte>
    Buffer<T> buffer(const std::string &function, const std::string &name) const {
        return buffer_in<T>(detail::c_string(function, "function"), name);
    }

    // The shape that an input or output has in a run with the bound variables.
    std::vector<std::uint64_t> shape(const std::string &name) const { return shape_with(name, {}); }
    std::vector<std::uint64_t> shape(const std::string &function, const std::string &name) const {
        return shape_with(function, name, {});
    }
    // The bindings override those of the instance, as in run_with.
    std::vector<std::uint64_t> shape_with(const std::string &name,
                                          Span<const Binding> bindings) const {
        return shape_in(nullptr, name, bindings);
    }
    std::vector<std::uint64_t> shape_with(const std::string &function, const std::string &name,
                                          Span<const Binding> bindings) const {
        return shape_in(detail::c_string(function, "function"), name, bindings);
    }

    // These use the default queue. To use another, call Queue's method of the same name.
    void run() const { check(tg_instance_run(nullptr, get(), nullptr)); }
    void run(const std::string &function) const {
        check(tg_instance_run(nullptr, get(), detail::c_string(function, "function")));
    }
    // The bindings apply to this run only, so threads can share an instance.
    void run_with(Span<const Binding> bindings) const { run_on(nullptr, nullptr, bindings); }
    void run_with(const std::string &function, Span<const Binding> bindings) const {
        run_on(nullptr, detail::c_string(function, "function"), bindings);
    }
    void reset_state() const { check(tg_instance_reset(nullptr, get())); }

  private:
    friend class Bundle;
    template <class Handle> friend class detail::QueueCommands;

    struct Tensor {
        // Empty for state and weights.
        std::string function;
        std::uint32_t dtype;
    };

    void run_on(tg_queue *queue, const char *function, Span<const Binding> bindings) const {
        const std::vector<tg_binding> raw(bindings.begin(), bindings.end());
        for (const tg_binding &binding : raw)
            check_dtype(function, binding.name, binding.value);
        check(tg_instance_run_with(queue, get(), function, raw.data(), raw.size()));
    }
    std::vector<std::uint64_t> shape_in(const char *function, const std::string &name,
                                        Span<const Binding> bindings) const {
        const std::vector<tg_binding> raw(bindings.begin(), bindings.end());
        const auto query = [&](std::uint64_t *lengths, std::size_t capacity) {
            return detail::out<std::size_t>(tg_instance_shape, get(), function,
                                            detail::c_string(name, "name"), raw.data(), raw.size(),
                                            lengths, capacity);
        };
        std::vector<std::uint64_t> lengths(query(nullptr, 0));
        query(lengths.data(), lengths.size());
        return lengths;
    }
    template <class T>
    void bind_in(const char *function, const std::string &name, const T &value) const {
        const char *text = detail::c_string(name, "name");
        const tg_arg arg = detail::to_arg(value);
        check_dtype(function, text, arg);
        check(tg_instance_bind(get(), function, text, arg));
    }
    template <class T> Buffer<T> buffer_in(const char *function, const std::string &name) const {
        const char *text = detail::c_string(name, "name");
        const Buffer<> raw(detail::out<tg_buffer *>(tg_instance_buffer, get(), function, text));
        Buffer<T> typed = raw.as<T>();
        check_dtype(function, text, typed.at(0));
        return typed;
    }
    void check_dtype(const char *function, const char *name, const tg_arg &arg) const {
        if (arg.kind != TG_ARG_BUFFER || arg.size == 0 || !name || get() != checked_handle_)
            return;
        // As in the library, a function's own tensor hides state or a weight of the same name.
        const Tensor *found = nullptr;
        for (auto [it, end] = tensors_.equal_range(name); it != end; ++it) {
            const std::string &owner = it->second.function;
            if (owner.empty() ? !found : function ? owner == function : has_one_function_)
                found = &it->second;
        }
        if (found && !detail::can_hold(arg.size, found->dtype))
            throw Error(TG_ERROR_INVALID_ARGUMENT,
                        std::string("the buffer's element type is not the dtype of \"") + name +
                            "\"; use the type that Bundle::describe gives, or std::byte");
    }

    const tg_instance *checked_handle_ = nullptr;
    bool has_one_function_ = false;
    std::multimap<std::string, Tensor> tensors_;
};

class Bundle : public detail::Owner<tg_bundle, tg_bundle_free> {
  public:
    using Owner::Owner;

    // Opens a bundle only to describe it. Use Device::load_bundle for one that can be instantiated.
    static Bundle open(const std::string &path) {
        return Bundle(detail::out<tg_bundle *>(tg_bundle_open, detail::c_string(path, "path")));
    }
    // Writes a bundle file. The caller keeps ownership of the blobs.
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
        Instance instance(detail::out<tg_instance *>(tg_instance_create, get()));
        const tg_bundle_info all = info();
        instance.checked_handle_ = instance.get();
        instance.has_one_function_ = all.function_count == 1;
        for (std::size_t index = 0; index < all.tensor_count; index++) {
            const tg_bundle_tensor_info tensor = describe(index);
            instance.tensors_.insert(
                {tensor.name, {tensor.function ? tensor.function : "", tensor.dtype}});
        }
        return instance;
    }
};

} // namespace tgrt

#endif
