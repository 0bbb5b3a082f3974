/* What the CPU's launchers share. */
#ifndef TGK_CPU_H
#define TGK_CPU_H

#include "launchers.h"
#include "tensor.h"

/* The rows in a panel of a packed matrix, which is PANEL in cpu/panel.h. */
static inline int64_t panel_rows(const tgk_program *program) {
    return 2 * tgk_context_of(program)->lanes;
}

static inline tg_grid cpu_grid(int64_t x, int64_t y, int64_t z) {
    return tg_grid_3d((uint32_t)x, (uint32_t)y, (uint32_t)z, 1, 1, 1);
}

/* How many groups should share `items` that touch `bytes` of memory in all. */
int64_t tgk_cpu_groups(const tgk_program *program, int64_t items, int64_t bytes);

/* Starts a launch that shares out the rows of `tensor`, and returns the number of groups. */
int64_t tgk_cpu_launch_rows(tgk_program *program, const char *kernel, const tgk_tensor *tensor);

/* Passes the number of groups along axis 0, and the group's index along each of `axes` axes. */
void tgk_cpu_pass_groups(tgk_program *program, int64_t groups, uint32_t axes);

/* Launches cpu/norm.c or cpu/quantise.c, which have the same parameters. */
void tgk_cpu_launch_norm(tgk_program *program, const char *kernel, const tgk_norm_op *op);

void tgk_cpu_pack(tgk_program *program, const tgk_tensor *matrix, bool unpack);
void tgk_cpu_linear(tgk_program *program, const tgk_linear_op *op);
void tgk_cpu_attention(tgk_program *program, const tgk_attention_op *op);

#endif
