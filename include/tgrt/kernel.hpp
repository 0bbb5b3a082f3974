// Compiled code: binaries, which belong to no device, and kernels, which belong to one.
#ifndef TGRT_KERNEL_HPP
#define TGRT_KERNEL_HPP

#include <atomic>
#include <string_view>

#include "arguments.hpp"

namespace tgrt {

// See tg_compile_options in tgrt.h.
struct CompileOptions {
    std::uint32_t language = TG_LANG_NATIVE;
    std::vector<std::string> flags = {};
    std::uint64_t buffer_alignment = 0;
};

// While this object exists, compiles on this thread fail with TG_ERROR_CANCELLED once `flag` is
// true. A signal handler or another thread may set the flag. Do not nest these objects.
class CancelCompiles {
  public:
    explicit CancelCompiles(std::atomic<bool> &flag) {
        const tg_cancel_check is_set = [](void *user) -> std::uint32_t {
            return static_cast<std::atomic<bool> *>(user)->load();
        };
        check(tg_compile_set_cancel_check(is_set, &flag));
    }
    CancelCompiles(const CancelCompiles &) = delete;
    CancelCompiles &operator=(const CancelCompiles &) = delete;
    ~CancelCompiles() { tg_compile_set_cancel_check(nullptr, nullptr); }
};

class Binary : public detail::Owner<tg_binary, tg_binary_free> {
  public:
    using Owner::Owner;

    // Reads the output of bytes(), or an object file.
    static Binary load(const void *data, std::size_t size) {
        return Binary(detail::out<tg_binary *>(tg_binary_load, data, size));
    }

    // The results of these three calls point into the binary, and are valid while it exists.
    tg_binary_info info() const { return detail::query<tg_binary_info>(tg_binary_query, get()); }
    Span<const std::byte> bytes() const {
        const tg_binary_info held = info();
        return Span<const std::byte>(static_cast<const std::byte *>(held.bytes), held.size);
    }
    std::string_view disassemble() const {
        return detail::out<const char *>(tg_binary_disassemble, get());
    }
};

class Kernel : public detail::Owner<tg_kernel, tg_kernel_free> {
  public:
    using Owner::Owner;

    // Queues a launch on the default queue.
    template <class... Args> void launch(const Grid &grid, const Args &...args) const {
        const auto list = detail::pack(args...);
        check(tg_launch(nullptr, get(), grid.get(), list.data(), list.size()));
    }

    // Runs a range of a CPU kernel's groups now, on the calling thread.
    template <class... Args>
    void run(const Grid &grid, std::uint64_t first_group, std::uint64_t group_count,
             const Args &...args) const {
        const auto list = detail::pack(args...);
        check(tg_kernel_run(get(), grid.get(), list.data(), list.size(), first_group, group_count));
    }

    tg_kernel_info info() const { return detail::query<tg_kernel_info>(tg_kernel_query, get()); }
    tg_param_info param(std::uint32_t index) const {
        return detail::query<tg_param_info>(tg_kernel_param, get(), index);
    }
    Binary binary() const { return Binary(detail::out<tg_binary *>(tg_kernel_binary, get())); }
};

namespace detail {

inline std::vector<const char *> c_strings(const std::vector<std::string> &all, const char *role) {
    std::vector<const char *> pointers;
    for (const std::string &text : all)
        pointers.push_back(c_string(text, role));
    return pointers;
}

template <class Call> auto with_options(const CompileOptions &options, Call call) {
    const auto flags = c_strings(options.flags, "flag");
    auto raw = sized<tg_compile_options>();
    raw.language = options.language;
    raw.flags = flags.data();
    raw.flag_count = flags.size();
    raw.buffer_alignment = options.buffer_alignment;
    return call(&raw);
}

inline std::vector<Binary> compile(tg_device *device, const char *target,
                                   const std::vector<std::string> &sources,
                                   const CompileOptions &options) {
    const auto texts = c_strings(sources, "source");
    // Both are allocated first, so that nothing can throw while the handles have no owner.
    std::vector<tg_binary *> handles(sources.size());
    std::vector<Binary> binaries(sources.size());
    check(with_options(options, [&](const tg_compile_options *raw) {
        return tg_binary_compile(device, target, texts.data(), texts.size(), raw, handles.data());
    }));
    for (std::size_t i = 0; i < handles.size(); i++)
        binaries[i].reset(handles[i]);
    return binaries;
}

} // namespace detail

// Compiles in parallel for a target such as "sm_90". An empty target is this machine's CPU.
inline std::vector<Binary> compile_for(const std::string &target,
                                       const std::vector<std::string> &sources,
                                       const CompileOptions &options = {}) {
    const char *name = target.empty() ? nullptr : detail::c_string(target, "target");
    return detail::compile(nullptr, name, sources, options);
}

} // namespace tgrt

#endif
