/* Sets the message that tgk_last_error returns. */
#ifndef TGK_ERROR_H
#define TGK_ERROR_H

#include <tgrt.h>

/* Records `message`, and returns `status`. */
tg_status tgk_fail(tg_status status, const char *message);

static inline tg_status tgk_out_of_memory(void) {
    return tgk_fail(TG_ERROR_OUT_OF_MEMORY, "the kernel library ran out of host memory");
}

/* Returns the status of a libtgrt call, and records its message if it failed. */
static inline tg_status tgk_forward(tg_status status) {
    return status == TG_OK ? TG_OK : tgk_fail(status, tg_last_error());
}

#endif
