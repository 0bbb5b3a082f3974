// An open libtgrt device, and the state that its buffers and backends share.
#pragma once

#include "error.hpp"

#include <ggml-backend-impl.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

namespace ggml_tgrt {

template <auto free> struct Freer {
    template <class T> void operator()(T *object) const { free(object); }
};

template <class T, auto free> using Owned = std::unique_ptr<T, Freer<free>>;
using OwnedBuffer = Owned<tg_buffer, tg_free>;
using Context = Owned<tgk_context, tgk_context_free>;
using Program = Owned<tgk_program, tgk_program_free>;

inline Context make_context(tg_device *device, tg_queue *queue) {
    tgk_context *context;
    check_kernels(tgk_context_create(device, queue, &context));
    return Context(context);
}

inline Program make_program(tgk_context *context) {
    tgk_program *program;
    check_kernels(tgk_program_create(context, &program));
    return Program(program);
}

// The program for one of ggml's graphs, and the `uid` of the graph that it was last built from.
struct CachedProgram {
    Program program;
    uint64_t uid = 0;
};

// One backend's programs, by their graph's first node.
using Programs = std::map<const ggml_tensor *, CachedProgram>;

// A shared mutex at which new readers wait for a writer, so that busy backends cannot starve it.
class FairMutex {
  public:
    void lock() {
        std::lock_guard turn(turn_);
        mutex_.lock();
    }
    void lock_shared() {
        std::lock_guard turn(turn_);
        mutex_.lock_shared();
    }
    void unlock() { mutex_.unlock(); }
    void unlock_shared() { mutex_.unlock_shared(); }

  private:
    std::mutex turn_;
    std::shared_mutex mutex_;
};

using SharedLock = std::shared_lock<FairMutex>;

struct Device {
    tg_device *handle = nullptr;
    tg_device_info info{};
    std::string name, host_buffer_name;
    ggml_backend_buffer_type buffer_type{}, host_buffer_type{};

    // A backend holds this shared while it builds or queues a program. Packing or unpacking weights
    // and freeing a buffer hold it exclusively, and discard every program: programs depend on which
    // weights are packed, and keep their buffers' memory alive.
    FairMutex mutex;
    std::map<ggml_backend_t, Programs> programs;
    Context packing; // runs on the default queue

    std::mutex host_mutex;
    std::map<const char *, std::pair<OwnedBuffer, size_t>> host_buffers; // by address, with sizes

    // ggml's copies and waits cannot return an error, so one that fails fails every later compute.
    std::atomic<bool> has_failed{false};

    bool is_host() const { return (info.flags & TG_DEVICE_HOST_VISIBLE) != 0; }

    // The device's memory, less this process's buffers.
    size_t free_bytes() const {
        tg_pool_info pool{};
        pool.struct_size = sizeof pool;
        tg_pool_query(handle, &pool);
        return info.memory_size - std::min(info.memory_size, pool.used_bytes);
    }

    void discard_programs() {
        for (auto &backend : programs)
            backend.second.clear();
    }

    // Runs `body` for one of those calls.
    template <class Body> void attempt(const char *action, Body body) {
        if (guarded(action, body) != GGML_STATUS_SUCCESS)
            has_failed = true;
    }
};

} // namespace ggml_tgrt
