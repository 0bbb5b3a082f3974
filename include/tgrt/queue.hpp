// Queues, signals and timestamps, and the recording and replay of graphs.
#ifndef TGRT_QUEUE_HPP
#define TGRT_QUEUE_HPP

#include <memory>
#include <new>

#include "bundle.hpp"
#include "kernel.hpp"

namespace tgrt {

class Signal : public detail::Owner<tg_signal, tg_signal_free> {
  public:
    using Owner::Owner;

    static Signal create() { return Signal(detail::out<tg_signal *>(tg_signal_create)); }
    void set(std::uint64_t to) const { check(tg_signal_set(get(), to)); }
    std::uint64_t value() const { return detail::out<std::uint64_t>(tg_signal_value, get()); }
    void wait(std::uint64_t until) const { check(tg_signal_wait(get(), until, TG_FOREVER)); }
    // Returns false on a timeout.
    [[nodiscard]] bool wait_for(std::uint64_t until, Timeout timeout) const {
        return detail::finished_in_time(tg_signal_wait(get(), until, detail::nanoseconds(timeout)));
    }
};

class Timestamp : public detail::Owner<tg_timestamp, tg_timestamp_free> {
  public:
    using Owner::Owner;

    // Waits for both timestamps, and returns the time between them. A timeout throws.
    std::chrono::nanoseconds since(const Timestamp &start, Timeout timeout = forever) const {
        return std::chrono::nanoseconds(detail::out<std::int64_t>(
            tg_timestamp_elapsed, start.get(), get(), detail::nanoseconds(timeout)));
    }
    // Like since(), but counts the instructions that kernels ran. Only DSP:SIM supports it.
    std::int64_t instructions_since(const Timestamp &start, Timeout timeout = forever) const {
        return detail::out<std::int64_t>(tg_timestamp_instructions, start.get(), get(),
                                         detail::nanoseconds(timeout));
    }
};

class Graph : public detail::Owner<tg_graph, tg_graph_free> {
  public:
    using Owner::Owner;

    // Queues a replay on the default queue.
    template <class... Args> void launch(const Args &...params) const {
        const auto list = detail::pack(params...);
        check(tg_graph_launch(nullptr, get(), list.data(), list.size()));
    }
};

namespace detail {

class BorrowedQueue {
  public:
    explicit BorrowedQueue(tg_queue *raw) noexcept : raw_(raw) {}
    tg_queue *get() const noexcept { return raw_; }

  private:
    tg_queue *raw_;
};

template <class Function> tg_status call_once(void *user, tg_status status) noexcept {
    const std::unique_ptr<Function> function(static_cast<Function *>(user));
    try {
        if constexpr (std::is_invocable_v<Function &, tg_status>)
            (*function)(status);
        else if (status == TG_OK)
            (*function)();
        return TG_OK;
    } catch (const Error &error) {
        return error.status() == TG_OK ? TG_ERROR_INTERNAL : error.status();
    } catch (const std::bad_alloc &) {
        return TG_ERROR_OUT_OF_MEMORY;
    } catch (...) {
        return TG_ERROR_INTERNAL;
    }
}

// The commands that queues and recorders both accept.
template <class Handle> class Commands : public Handle {
  public:
    using Handle::Handle;

    template <class... Args>
    void launch(const Kernel &kernel, const Grid &grid, const Args &...args) const {
        const auto list = pack(args...);
        check(tg_launch(queue(), kernel.get(), grid.get(), list.data(), list.size()));
    }
    void copy(Region dst, Region src) const { detail::copy(queue(), dst, src); }
    template <class T>
    void fill(const Buffer<T> &dst, const typename Buffer<T>::value_type &value) const {
        detail::fill(queue(), dst, value);
    }

  protected:
    tg_queue *queue() const { return require_handle(this->get(), "queue"); }
};

// The commands that queues accept but recorders do not.
template <class Handle> class QueueCommands : public Commands<Handle> {
    using Commands<Handle>::queue;

  public:
    using Commands<Handle>::Commands;
    using Commands<Handle>::launch;

    template <class... Args> void launch(const Graph &graph, const Args &...params) const {
        const auto list = pack(params...);
        check(tg_graph_launch(queue(), graph.get(), list.data(), list.size()));
    }
    void run(const Instance &instance) const {
        check(tg_instance_run(queue(), instance.get(), nullptr));
    }
    void run(const Instance &instance, const std::string &function) const {
        check(tg_instance_run(queue(), instance.get(), c_string(function, "function")));
    }
    void run_with(const Instance &instance, Span<const Binding> bindings) const {
        instance.run_on(queue(), nullptr, bindings);
    }
    void run_with(const Instance &instance, const std::string &function,
                  Span<const Binding> bindings) const {
        instance.run_on(queue(), c_string(function, "function"), bindings);
    }
    void reset_state(const Instance &instance) const {
        check(tg_instance_reset(queue(), instance.get()));
    }
    void signal(const Signal &counter, std::uint64_t value) const {
        check(tg_queue_signal(queue(), counter.get(), value));
    }
    void wait(const Signal &counter, std::uint64_t value) const {
        check(tg_queue_wait(queue(), counter.get(), value));
    }
    Timestamp timestamp() const {
        return Timestamp(out<tg_timestamp *>(tg_queue_timestamp, queue()));
    }

    // Queues a callback. A failed queue skips `function()`, but always calls `function(tg_status)`.
    // If the callback throws, the queue fails with the Error's status, TG_ERROR_OUT_OF_MEMORY for
    // std::bad_alloc, or else TG_ERROR_INTERNAL.
    template <class Function> void callback(Function function) const {
        using Status = std::conditional_t<std::is_invocable_v<Function &, tg_status>,
                                          std::invoke_result<Function &, tg_status>,
                                          std::invoke_result<Function &>>;
        static_assert(std::is_void_v<typename Status::type>,
                      "tgrt: a callback returns nothing, and throws to fail");
        auto owned = std::make_unique<Function>(std::move(function));
        check(tg_queue_callback(queue(), call_once<Function>, owned.get()));
        static_cast<void>(owned.release());
    }

    void sync() const { check(tg_queue_sync(queue())); }
    // Returns false on a timeout.
    [[nodiscard]] bool sync_for(Timeout timeout) const {
        return finished_in_time(tg_queue_sync_timeout(queue(), nanoseconds(timeout)));
    }
    // Makes a failed queue usable again.
    void recover() const { check(tg_queue_reset(queue())); }
    // Limits how many host threads one launch, copy or fill may use. 0 removes the limit.
    void set_threads(std::uint32_t threads) const { check(tg_queue_set_threads(queue(), threads)); }
    tg_queue_info info() const { return query<tg_queue_info>(tg_queue_query, queue()); }
};

} // namespace detail

// A non-owning reference to a queue, such as a device's default queue.
class QueueRef : public detail::QueueCommands<detail::BorrowedQueue> {
  public:
    using QueueCommands::QueueCommands;
};

class Queue : public detail::QueueCommands<detail::Owner<tg_queue, tg_queue_free>> {
  public:
    using QueueCommands::QueueCommands;
    operator QueueRef() const & noexcept { return QueueRef(get()); }
    operator QueueRef() const && = delete;
};

// Records launches, copies and fills. Destroying it discards them.
class Recorder : public detail::Commands<detail::Owner<tg_queue, tg_queue_free>> {
  public:
    using Commands::Commands;

    // Returns a placeholder for replay parameter `index`: a buffer of at least `count` elements.
    template <class T = std::byte> Buffer<T> buffer(std::uint32_t index, std::size_t count) const {
        const std::size_t size = detail::bytes_of<T>(count);
        return Buffer<T>(detail::out<tg_buffer *>(tg_graph_buffer, get(), index, size));
    }
    // Makes a replay fail unless `param` is between `min` and `max`, inclusive.
    void range(Param param, std::int64_t min, std::int64_t max) const {
        check(tg_graph_range(get(), param.index, min, max));
    }
    // Returns `a op b`, computed at each replay. `op` is a TG_OP_; operands are integers or Params.
    template <class A, class B> Param expr(std::uint32_t op, A a, B b) const {
        return {detail::out<std::uint32_t>(tg_graph_expr, get(), op, operand(a), operand(b))};
    }
    // Finishes recording, and leaves this Recorder empty.
    Graph end() {
        Graph graph(detail::out<tg_graph *>(tg_graph_end, get()));
        static_cast<void>(release());
        return graph;
    }

  private:
    static tg_arg operand(Param param) noexcept { return tg_arg_param(param.index); }
    template <class T> static tg_arg operand(T value) noexcept {
        static_assert(std::is_integral_v<T>, "tgrt: an operand is an integer or a Param");
        return tg_arg_i64(static_cast<std::int64_t>(value));
    }
};

} // namespace tgrt

#endif
