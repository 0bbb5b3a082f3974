// Failures are exceptions inside the backend, and are logged and turned into results at its edge.
#pragma once

#include <ggml-impl.h>
#include <tgrt_kernels.h>

#include <stdexcept>
#include <string>

namespace ggml_tgrt {

struct Error : std::runtime_error {
    Error(tg_status code, const std::string &message) : runtime_error(message), status(code) {}
    tg_status status;
};

// Checks the result of a tg_ function.
inline void check(tg_status status) {
    if (status != TG_OK)
        throw Error(status, tg_last_error());
}

// Checks the result of a tgk_ function.
inline void check_kernels(tg_status status) {
    if (status != TG_OK)
        throw Error(status, tgk_last_error());
}

// Runs `body`. If it fails, logs "cannot `action`" and the cause.
template <class Body> ggml_status guarded(const char *action, Body body) noexcept {
    tg_status status = TG_ERROR_OUT_OF_MEMORY;
    try {
        body();
        return GGML_STATUS_SUCCESS;
    } catch (const std::exception &exception) {
        if (const auto *error = dynamic_cast<const Error *>(&exception))
            status = error->status;
        if (status == TG_ERROR_CANCELLED)
            return GGML_STATUS_ABORTED;
        GGML_LOG_ERROR("TGRT: cannot %s: %s\n", action, exception.what());
    }
    return status == TG_ERROR_OUT_OF_MEMORY ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
}

} // namespace ggml_tgrt
