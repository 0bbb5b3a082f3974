#include "error.h"

#include "../tgrt_kernels.h"

#include <stdio.h>

static _Thread_local char last_error[4096];

tg_status tgk_fail(tg_status status, const char *message) {
    snprintf(last_error, sizeof last_error, "%s", message);
    return status;
}

const char *tgk_last_error(void) { return last_error; }
