/* A launcher chooses the kernels and the tiling for one operation on one kind of device, and adds
   the launches to a program. operations.c has checked the operation, and its output is not empty.
   The temporaries that a launcher allocates are released when it returns. */
#ifndef TGK_LAUNCHERS_H
#define TGK_LAUNCHERS_H

#include "program.h"

typedef struct {
    void (*pack)(tgk_program *program, const tgk_tensor *matrix, bool unpack);
    void (*map)(tgk_program *program, const tgk_map_op *op);
    void (*copy_rows)(tgk_program *program, const tgk_copy_rows_op *op);
    void (*norm)(tgk_program *program, const tgk_norm_op *op);
    /* The input is F32. */
    void (*linear)(tgk_program *program, const tgk_linear_op *op);
    void (*softmax)(tgk_program *program, const tgk_softmax_op *op);
    void (*attention)(tgk_program *program, const tgk_attention_op *op);
    void (*rope_table)(tgk_program *program, const tgk_rope_table_op *op);
    void (*rope)(tgk_program *program, const tgk_rope_op *op);
    void (*argmax)(tgk_program *program, const tgk_argmax_op *op);
} Launchers;

extern const Launchers tgk_cpu_launchers, tgk_gpu_launchers;

/* Passes the tensors of attention that depend on the number of keys, so that the number is a
   parameter of the graph: the keys, values and mask with 0 for that length and for the mask's
   strides, then the number, then the mask's strides 1 to 3. */
void tgk_pass_keys(tgk_program *program, const tgk_attention_op *op);

#endif
