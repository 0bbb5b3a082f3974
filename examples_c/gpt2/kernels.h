/* The kernel library, and a check that exits the program when one of its calls fails. */
#ifndef GPT2_KERNELS_H
#define GPT2_KERNELS_H

#include "fail.h"

#include <tgrt_kernels.h>

static inline void check_tgk(tg_status status) {
    if (status != TG_OK)
        fail("%s", tgk_last_error());
}

#endif
