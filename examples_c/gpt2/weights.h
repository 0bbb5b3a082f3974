/* The weights on the device, as tensors of the kernel library.

   They share one buffer, the arena, because one large buffer gets huge pages and many small buffers
   do not. */
#ifndef GPT2_WEIGHTS_H
#define GPT2_WEIGHTS_H

#include "checkpoint.h"
#include "kernels.h"

typedef struct {
    tgk_tensor matrix; /* packed, with a row for each output */
    tgk_tensor bias;
} Linear;

typedef struct {
    tgk_normalisation attention_norm, mlp_norm;
    Linear qkv, attention_out, mlp_in, mlp_out;
} Layer;

typedef struct {
    tg_buffer *arena;
    tgk_tensor token_table, output_table; /* packed; equal, unless the file has both */
    tgk_tensor position_table;
    Layer *layers;
    tgk_normalisation final_norm;
} Weights;

/* `program` belongs to the device's default queue. Loading replaces its operations. */
Weights weights_load(tg_device *device, tgk_program *program, const Checkpoint *checkpoint);
void weights_free(Weights *weights);

#endif
