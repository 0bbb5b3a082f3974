/* What the launchers of the OpenCL C kernels share. gpu/task.h is the kernels' side of this. */
#ifndef TGK_GPU_H
#define TGK_GPU_H

#include "../gpu/tiling.h"
#include "launchers.h"
#include "tensor.h"

/* The work-items in every group on this program's device. */
int64_t tgk_gpu_group_size(const tgk_program *program);

/* These start a launch with a group, or a work-item, for each task. They define GROUP, and pass the
   number of tasks as the first argument. */
void tgk_gpu_launch_groups(tgk_program *program, const char *kernel, int64_t tasks);
void tgk_gpu_launch_items(tgk_program *program, const char *kernel, int64_t tasks);

/* Gives the cost of the last launch. */
void tgk_gpu_set_cost(tgk_program *program, int64_t multiply_adds);

/* Whether a matrix has the layout of gpu/blocks.h. tgk_pack leaves the others as they are. */
bool tgk_gpu_is_in_panels(const tgk_tensor *matrix);

/* Launches "gpu/norm" or "gpu/round_input", which have the same parameters. */
void tgk_gpu_launch_norm(tgk_program *program, const char *kernel, const tgk_norm_op *op);

void tgk_gpu_map(tgk_program *program, const tgk_map_op *op);
void tgk_gpu_pack(tgk_program *program, const tgk_tensor *matrix, bool unpack);
void tgk_gpu_linear(tgk_program *program, const tgk_linear_op *op);
void tgk_gpu_attention(tgk_program *program, const tgk_attention_op *op);

#endif
