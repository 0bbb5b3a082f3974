// Grids, and the conversion of C++ values to launch arguments. Conversion does not allocate.
#ifndef TGRT_ARGUMENTS_HPP
#define TGRT_ARGUMENTS_HPP

#include <array>

#include "buffer.hpp"

namespace tgrt {

// While recording a graph: a scalar parameter of the replay, or an expression of such parameters.
struct Param {
    std::uint32_t index;
};

// A count along one axis: an integer of any type that fits 32 bits, or a Param.
class Extent {
  public:
    template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
    Extent(T count) : value_(static_cast<std::uint32_t>(count)) {
        if (static_cast<std::uint64_t>(count) > UINT32_MAX)
            throw Error(TG_ERROR_INVALID_ARGUMENT,
                        "a grid's counts run from 0 to 4294967295, not " + std::to_string(count));
    }
    Extent(Param param) noexcept : value_(param.index), is_param_(true) {}

  private:
    friend class Grid;
    std::uint32_t value_;
    bool is_param_ = false;
};

// The groups that a launch runs, as in Grid(64, 64).local(16, 16). Grid() is one group of size 1.
class Grid {
  public:
    Grid() noexcept : raw_(tg_grid_1d(1, 1)) {}
    Grid(const tg_grid &raw) noexcept : raw_(raw) {}
    Grid(Extent x) : Grid(1, {x, 1, 1}) {}
    Grid(Extent x, Extent y) : Grid(2, {x, y, 1}) {}
    Grid(Extent x, Extent y, Extent z) : Grid(3, {x, y, z}) {}

    [[nodiscard]] Grid local(Extent x, Extent y = 1, Extent z = 1) const noexcept {
        Grid grid = *this;
        grid.set(grid.raw_.local, TG_GRID_PARAM_LOCAL_X, {x, y, z});
        return grid;
    }
    [[nodiscard]] Grid shared_bytes(std::uint32_t size) const noexcept {
        Grid grid = *this;
        grid.raw_.shared_bytes = size;
        return grid;
    }
    // For OpenCL C: makes the counts mean work-items, and lets the runtime choose the group size.
    [[nodiscard]] Grid items() const noexcept {
        Grid grid = *this;
        grid.raw_.flags |= TG_GRID_ITEMS;
        return grid;
    }
    // For OpenCL C: makes the counts mean work-items, in groups of the local size.
    [[nodiscard]] Grid nd_range() const noexcept {
        Grid grid = *this;
        grid.raw_.flags |= TG_GRID_ND_RANGE;
        return grid;
    }
    // For OpenCL C: sets the global id of the first work-item.
    [[nodiscard]] Grid offset(Extent x, Extent y = 0, Extent z = 0) const noexcept {
        Grid grid = *this;
        grid.set(grid.raw_.offset, TG_GRID_PARAM_OFFSET_X, {x, y, z});
        return grid;
    }
    const tg_grid *get() const noexcept { return &raw_; }

  private:
    Grid(std::uint32_t rank, const Extent (&groups)[3]) noexcept : Grid() {
        raw_.rank = rank;
        set(raw_.groups, TG_GRID_PARAM_GROUPS_X, groups);
    }
    void set(std::uint32_t *counts, std::uint32_t x_flag, const Extent (&extents)[3]) noexcept {
        for (std::uint32_t axis = 0; axis < 3; axis++) {
            const std::uint32_t flag = x_flag << axis;
            counts[axis] = extents[axis].value_;
            raw_.flags = extents[axis].is_param_ ? raw_.flags | flag : raw_.flags & ~flag;
        }
    }

    tg_grid raw_;
};

// An argument that passes each group its own index along `axis`.
inline tg_arg group_id(std::uint32_t axis = 0) noexcept { return tg_arg_group_id(axis); }

// An argument that gives an OpenCL `local` pointer `size` bytes in each group.
inline tg_arg local_bytes(std::uint32_t size) noexcept { return tg_arg_local(size); }

// Passes a struct, vector or half by value. `value` must stay alive until the launch call returns.
template <class T> tg_arg bytes(const T &value) noexcept {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                  "tgrt: bytes() takes a trivially copyable value, and no pointer");
    return tg_arg_bytes(&value, sizeof value);
}

namespace detail {

template <class T> tg_arg to_arg(const Buffer<T> &buffer) { return buffer.at(0); }

template <class T> tg_arg to_arg(const T &value) noexcept {
    if constexpr (std::is_same_v<T, tg_arg>)
        return value;
    else if constexpr (std::is_same_v<T, tg_buffer *> || std::is_null_pointer_v<T>)
        return tg_arg_buffer(value);
    else if constexpr (std::is_same_v<T, Param>)
        return tg_arg_param(value.index);
    else if constexpr (std::is_same_v<T, float>)
        return tg_arg_f32(value);
    else if constexpr (std::is_same_v<T, double>)
        return tg_arg_f64(value);
    else if constexpr (std::is_integral_v<T> && sizeof(T) == 8)
        return tg_arg_i64(static_cast<std::int64_t>(value));
    else if constexpr (std::is_integral_v<T> && sizeof(T) == 4)
        return tg_arg_i32(static_cast<std::int32_t>(value));
    else {
        static_assert(std::is_integral_v<T>,
                      "tgrt: an argument is a Buffer, a number, nullptr, a Param or a tg_arg. Pass "
                      "host memory through Device::wrap, and a struct through tgrt::bytes");
        return tg_arg_bytes(&value, sizeof value);
    }
}

// Converts a launch's arguments. The result points into `args`. A single range of tg_arg is taken
// as the whole list.
template <class... Args> auto pack(const Args &...args) {
    if constexpr (sizeof...(Args) == 1 &&
                  (std::is_convertible_v<const Args &, Span<const tg_arg>> && ...))
        return Span<const tg_arg>(args...);
    else
        return std::array<tg_arg, sizeof...(Args)>{{to_arg(args)...}};
}

} // namespace detail

} // namespace tgrt

#endif
