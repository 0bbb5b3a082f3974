/* The weights on the device, packed for the kernels.

   They share one buffer, the arena, because one large buffer gets huge pages and many small buffers
   do not. They are stored in the order in which the forward pass reads them. Each `size_t` below is
   a byte offset into the arena. */
#ifndef GPT2_WEIGHTS_H
#define GPT2_WEIGHTS_H

#include "checkpoint.h"

/* Columns in a panel. It must match the kernels' PANEL; forward.c describes the layout. */
enum { PANEL = 32 };

static inline size_t panels_for(int32_t columns) { return ((size_t)columns + PANEL - 1) / PANEL; }
static inline size_t padded(int32_t columns) { return panels_for(columns) * PANEL; }

typedef struct {
    size_t gain, bias;
} Norm;

typedef struct {
    size_t matrix, bias;
    int32_t inputs, outputs;
} Linear;

typedef struct {
    Norm attention_norm, mlp_norm;
    Linear qkv, attention_out, mlp_in, mlp_out;
} Layer;

typedef struct {
    tg_buffer *arena;
    size_t position_table;
    Layer *layers;
    Norm final_norm;
    size_t token_table, output_table; /* equal, unless the file has both */
} Weights;

Weights weights_load(tg_device *device, const Checkpoint *checkpoint);
void weights_free(Weights *weights);

#endif
