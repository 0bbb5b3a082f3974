// Bulk loads with progress reports, and safetensors models.
#ifndef TGRT_TENSORS_HPP
#define TGRT_TENSORS_HPP

#include <exception>
#include <optional>

#include "buffer.hpp"

namespace tgrt {

namespace detail {

struct NoProgress {
    void operator()(std::uint64_t, std::uint64_t) const noexcept {}
};

// Runs `call(options)`. An exception from `progress` stops the load, and is rethrown here.
template <class Progress, class Call> void with_progress(Progress &progress, Call call) {
    static_assert(std::is_void_v<std::invoke_result_t<Progress &, std::uint64_t, std::uint64_t>>,
                  "tgrt: progress returns nothing, and throws to cancel");
    struct State {
        Progress &report;
        std::exception_ptr thrown;
    } state{progress, nullptr};
    auto options = sized<tg_load_options>();
    options.user = &state;
    options.progress = [](void *user, std::uint64_t done, std::uint64_t total) -> tg_status {
        try {
            static_cast<State *>(user)->report(done, total);
            return TG_OK;
        } catch (...) {
            static_cast<State *>(user)->thrown = std::current_exception();
            return TG_ERROR_CANCELLED;
        }
    };
    const tg_status status = call(&options);
    if (state.thrown)
        std::rethrow_exception(state.thrown);
    check(status);
}

} // namespace detail

// One of load()'s copies. The regions must have equal sizes.
struct Copy {
    Region dst;
    Region src;
};

// Performs the copies and waits for them. `progress(done, total)` receives byte counts, and may
// throw to cancel.
template <class Progress = detail::NoProgress>
void load(Span<const Copy> copies, Progress progress = {}) {
    std::vector<tg_load_item> items;
    for (const auto &[dst, src] : copies)
        items.push_back(
            {dst.buffer, dst.offset, src.buffer, src.offset, detail::common_size(dst, src)});
    detail::with_progress(progress, [&](const tg_load_options *options) {
        return tg_load(items.data(), items.size(), options);
    });
}

class Tensors : public detail::Owner<tg_tensors, tg_tensors_free> {
  public:
    using Owner::Owner;

    // Reads only the file headers. Use Device::load_tensors to load the data onto a device.
    static Tensors open(const std::string &path) {
        return Tensors(detail::out<tg_tensors *>(tg_tensors_open, detail::c_string(path, "path")));
    }

    tg_tensors_info info() const { return detail::query<tg_tensors_info>(tg_tensors_query, get()); }
    std::size_t size() const { return info().count; }
    std::optional<std::size_t> find(const std::string &name) const {
        std::size_t index = 0;
        const tg_status status = tg_tensors_find(get(), detail::c_string(name, "name"), &index);
        if (status == TG_ERROR_NOT_FOUND)
            return std::nullopt;
        check(status);
        return index;
    }
    tg_tensor_info describe(std::size_t index) const {
        return detail::query<tg_tensor_info>(tg_tensors_describe, get(), index);
    }
    tg_metadata_info metadata(std::size_t index) const {
        return detail::query<tg_metadata_info>(tg_tensors_metadata, get(), index);
    }

    // Returns a tensor's bytes. Check its dtype with describe(), then call as<T>().
    Buffer<> view(std::size_t index) const {
        return Buffer<>(detail::out<tg_buffer *>(tg_tensors_view, get(), index));
    }
    Buffer<> view(const std::string &name) const {
        const char *text = detail::c_string(name, "name");
        return view(detail::out<std::size_t>(tg_tensors_find, get(), text));
    }
};

} // namespace tgrt

#endif
