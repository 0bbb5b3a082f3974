// The basics that every class uses: errors, handle ownership, timeouts and spans.
#ifndef TGRT_CORE_HPP
#define TGRT_CORE_HPP

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "../tgrt.h"

namespace tgrt {

// A failed call. what() is the library's message, with the compiler's log if there is one.
class Error : public std::runtime_error {
  public:
    Error(tg_status status, const std::string &message)
        : std::runtime_error(message), status_(status) {}
    tg_status status() const noexcept { return status_; }
    const char *status_name() const noexcept { return tg_status_name(status_); }

  private:
    tg_status status_;
};

// Throws an Error unless `status`, the result of a C call, is TG_OK.
inline void check(tg_status status) {
    if (status != TG_OK)
        throw Error(status, tg_last_error());
}

// How long to wait. Zero or less polls.
using Timeout = std::chrono::duration<double, std::nano>;
// The parentheses keep the macro `max` of windows.h from expanding.
inline constexpr Timeout forever = (Timeout::max)();

// A non-owning view of contiguous elements, made from an array, a vector or a std::span.
template <class T> class Span {
    template <class Range>
    using Element = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>;

  public:
    constexpr Span() noexcept = default;
    constexpr Span(T *first, std::size_t count) noexcept : data_(first), size_(count) {}
    template <class Range,
              class = std::enable_if_t<std::is_convertible_v<Element<Range> (*)[], T (*)[]>>>
    constexpr Span(Range &&range) : Span(std::data(range), std::size(range)) {}
    // Use only as a function argument: the list is destroyed at the end of the statement.
    constexpr Span(std::initializer_list<std::remove_const_t<T>> list) noexcept
        : Span(list.begin(), list.size()) {}

    constexpr T *data() const noexcept { return data_; }
    constexpr std::size_t size() const noexcept { return size_; }
    constexpr bool empty() const noexcept { return size_ == 0; }
    constexpr T *begin() const noexcept { return data_; }
    constexpr T *end() const noexcept { return data_ + size_; }
    constexpr T &operator[](std::size_t index) const noexcept { return data_[index]; }

  private:
    T *data_ = nullptr;
    std::size_t size_ = 0;
};

namespace detail {

template <class Raw, tg_status (*Free)(Raw *)> class Owner {
  public:
    Owner() noexcept = default;
    explicit Owner(Raw *raw) noexcept : raw_(raw) {}
    Owner(Owner &&other) noexcept : raw_(other.release()) {}
    Owner &operator=(Owner &&other) noexcept {
        reset(other.release());
        return *this;
    }
    ~Owner() { reset(); }

    Raw *get() const noexcept { return raw_; }
    [[nodiscard]] Raw *release() noexcept { return std::exchange(raw_, nullptr); }
    void reset(Raw *raw = nullptr) noexcept {
        if (Raw *old = std::exchange(raw_, raw))
            Free(old);
    }
    explicit operator bool() const noexcept { return raw_ != nullptr; }

  private:
    Raw *raw_ = nullptr;
};

// Calls a function whose last parameter is its result.
template <class Result, class Function, class... Args> Result out(Function function, Args... args) {
    Result result{};
    check(function(args..., &result));
    return result;
}

template <class Struct> Struct sized() noexcept {
    Struct value{};
    value.struct_size = sizeof value;
    return value;
}

template <class Info, class Function, class... Args> Info query(Function function, Args... args) {
    Info info = sized<Info>();
    check(function(args..., &info));
    return info;
}

// Refuses a null handle where the C API would give NULL a meaning, such as "the default queue".
template <class Raw> Raw *require_handle(Raw *raw, const char *kind) {
    if (!raw)
        throw Error(TG_ERROR_INVALID_HANDLE,
                    std::string("the ") + kind + " is empty or moved from");
    return raw;
}

inline const char *c_string(const std::string &text, const char *role) {
    if (text.find('\0') != std::string::npos)
        throw Error(TG_ERROR_INVALID_ARGUMENT, std::string("the ") + role + " holds a NUL byte");
    return text.c_str();
}

inline std::uint64_t nanoseconds(Timeout timeout) noexcept {
    if (timeout.count() >= 0x1p63)
        return TG_FOREVER;
    return timeout.count() > 0 ? static_cast<std::uint64_t>(timeout.count()) : 0;
}

// Returns false if a wait timed out, and throws for any other failure.
inline bool finished_in_time(tg_status status) {
    if (status != TG_ERROR_TIMEOUT)
        check(status);
    return status == TG_OK;
}

} // namespace detail

inline std::uint32_t abi_version() noexcept { return tg_abi_version(); }

// Changes a setting such as "TGRT_THREADS", overriding the environment variable.
inline void configure(const std::string &name, const std::string &value) {
    check(tg_configure(detail::c_string(name, "name"), detail::c_string(value, "value")));
}

// Removes a setting's override, so that its environment variable applies again.
inline void configure(const std::string &name, std::nullptr_t) {
    check(tg_configure(detail::c_string(name, "name"), nullptr));
}

// Calls `handler(level, message)` for each log message of `level` or a more severe one, under the
// rules of tg_set_log_callback. The handler is borrowed until it is replaced or removed. An
// exception that leaves it calls std::terminate.
template <class Handler> void set_log_callback(std::uint32_t level, Handler &handler) {
    const auto forward = [](void *user, std::uint32_t severity, const char *message) noexcept {
        (*static_cast<Handler *>(user))(severity, message);
    };
    check(tg_set_log_callback(level, forward, const_cast<std::remove_cv_t<Handler> *>(&handler)));
}

inline void remove_log_callback() { check(tg_set_log_callback(0, nullptr, nullptr)); }

} // namespace tgrt

#endif
