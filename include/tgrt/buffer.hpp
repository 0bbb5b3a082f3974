// Typed buffers. Every offset and count is in elements, and Buffer<> is a buffer of bytes.
#ifndef TGRT_BUFFER_HPP
#define TGRT_BUFFER_HPP

#include <vector>

#include "core.hpp"

namespace tgrt {

// A borrowed byte range of a buffer: the source or destination of a copy. A Buffer converts to one.
struct Region {
    tg_buffer *buffer;
    std::size_t offset;
    std::size_t size;
    // The TG_DTYPE_ of the elements, or 0 if they may be of any type.
    std::uint32_t dtype = 0;
};

namespace detail {

template <class T> std::size_t bytes_of(std::size_t count) {
    if (count > (std::numeric_limits<std::size_t>::max)() / sizeof(T))
        throw Error(TG_ERROR_INVALID_ARGUMENT,
                    std::to_string(count) + " elements are more bytes than a size_t holds");
    return count * sizeof(T);
}

// Returns the TG_DTYPE_ that a launch checks, or 0 for bytes, plain chars, enums and structs.
template <class Element> constexpr std::uint32_t dtype_of() noexcept {
    using T = std::remove_all_extents_t<Element>;
    if constexpr (std::is_same_v<T, bool>)
        return TG_DTYPE_BOOL;
    else if constexpr (std::is_same_v<T, float>)
        return TG_DTYPE_F32;
    else if constexpr (std::is_same_v<T, double>)
        return TG_DTYPE_F64;
    else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char> && sizeof(T) <= 8)
        return (std::is_signed_v<T> ? 0 : 1) + (std::uint32_t{8 * sizeof(T)} << 8);
    else
        return 0;
}

inline std::size_t common_size(Region dst, Region src) {
    if (dst.dtype != 0 && src.dtype != 0 && dst.dtype != src.dtype)
        throw Error(TG_ERROR_INVALID_ARGUMENT,
                    "the element types differ, and a copy does not convert; use as<T>() on one");
    if (dst.size != src.size)
        throw Error(TG_ERROR_INVALID_ARGUMENT, "cannot copy " + std::to_string(src.size) +
                                                   " bytes to " + std::to_string(dst.size) +
                                                   "; use region() to copy a part");
    return dst.size;
}

inline void copy(tg_queue *queue, Region dst, Region src) {
    check(tg_copy(queue, dst.buffer, dst.offset, src.buffer, src.offset, common_size(dst, src)));
}

template <class T> void fill(tg_queue *queue, Region dst, const T &value) {
    static_assert(16 % sizeof(T) == 0, "tgrt: a fill's element has 1, 2, 4, 8 or 16 bytes");
    check(tg_fill(queue, dst.buffer, dst.offset, dst.size, &value, sizeof value));
}

} // namespace detail

// Device memory that holds elements of T. As with a pointer, a const Buffer's elements can change.
template <class T = std::byte> class Buffer : public detail::Owner<tg_buffer, tg_free> {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                  "tgrt: a buffer's element is trivially copyable, and not const");

  public:
    using value_type = T;
    using Owner::Owner;

    tg_buffer_info info() const { return detail::query<tg_buffer_info>(tg_buffer_query, get()); }
    std::size_t size_bytes() const { return info().size; }
    std::size_t size() const { return size_bytes() / sizeof(T); }

    // Returns a buffer that shares `count` elements from `offset`, and keeps their memory alive.
    Buffer view(std::size_t offset, std::size_t count) const {
        return Buffer(detail::out<tg_buffer *>(tg_view, get(), bytes(offset), bytes(count)));
    }

    // Returns a buffer that shares these bytes, reinterpreted as elements of U.
    template <class U> Buffer<U> as() const {
        const std::size_t total = size_bytes();
        if (total % sizeof(U) != 0)
            throw Error(TG_ERROR_INVALID_ARGUMENT,
                        std::to_string(total) + " bytes are not a whole number of elements of " +
                            std::to_string(sizeof(U)));
        return Buffer<U>(detail::out<tg_buffer *>(tg_view, get(), std::size_t{0}, total));
    }

    Region region(std::size_t offset, std::size_t count) const {
        return {get(), bytes(offset), bytes(count), detail::dtype_of<T>()};
    }
    operator Region() const { return {get(), 0, size_bytes(), detail::dtype_of<T>()}; }

    // A kernel argument that starts at element `offset`. A launch checks T against the kernel.
    tg_arg at(std::size_t offset) const {
        tg_arg arg = tg_arg_buffer_at(detail::require_handle(get(), "buffer"), bytes(offset));
        arg.size = detail::dtype_of<T>();
        return arg;
    }

    void write(Span<const T> values, std::size_t offset = 0) const {
        check(tg_write(get(), bytes(offset), values.data(), bytes(values.size())));
    }
    void read(Span<T> values, std::size_t offset = 0) const {
        check(tg_read(get(), bytes(offset), values.data(), bytes(values.size())));
    }
    std::vector<T> to_vector() const {
        std::vector<T> values(size());
        read(values);
        return values;
    }

    // Returns the elements without copying. Sync first, and do not write to a read-only buffer.
    Span<T> host() const {
        const tg_buffer_info where = info();
        if (!where.host_pointer && where.size != 0)
            throw Error(TG_ERROR_UNSUPPORTED,
                        "the host cannot address this buffer; use read(), or TG_MEM_HOST");
        if (reinterpret_cast<std::uintptr_t>(where.host_pointer) % alignof(T) != 0)
            throw Error(TG_ERROR_UNSUPPORTED, "this view is not aligned for its type; use read()");
        return Span<T>(static_cast<T *>(where.host_pointer), where.size / sizeof(T));
    }

    // Queues a fill on the default queue.
    void fill(const T &value) const { detail::fill(nullptr, *this, value); }

    // Exports the buffer as a DLPack tensor. Whoever owns the tensor last must call its deleter.
    [[nodiscard]] DLManagedTensorVersioned *to_dlpack(std::uint32_t dtype,
                                                      Span<const std::uint64_t> shape) const {
        return detail::out<DLManagedTensorVersioned *>(tg_dlpack_export, get(), dtype, shape.data(),
                                                       shape.size());
    }

  private:
    static std::size_t bytes(std::size_t count) { return detail::bytes_of<T>(count); }
};

// Queues a copy between regions of equal size, ordered against both devices' default queues.
inline void copy(Region dst, Region src) { detail::copy(nullptr, dst, src); }

} // namespace tgrt

#endif
