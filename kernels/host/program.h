/* How the code that chooses kernels adds their launches to a program. */
#ifndef TGK_PROGRAM_H
#define TGK_PROGRAM_H

#include "context.h"

/* Starts a launch of `kernel`, such as "cpu/norm", which is the function `norm` in cpu/norm.c. The
   calls below complete the launch. If memory runs out, tgk_program_run reports it. */
void tgk_launch(tgk_program *program, const char *kernel, tg_grid grid);

/* Defines a macro for the kernel's source. Each new set of values is a new compile, so a value must
   never depend on the number of tokens or keys. `name` must be a literal. */
void tgk_define(tgk_program *program, const char *name, int64_t value);

/* Passes a tensor as two arguments: a pointer, and a Layout. An absent tensor passes NULL. */
void tgk_pass_tensor(tgk_program *program, const tgk_tensor *tensor);

/* Passes a pointer to a tensor's first element, or NULL. Only CPU kernels can take one. */
void tgk_pass_pointer(tgk_program *program, const tgk_tensor *tensor);

void tgk_pass_index(tgk_program *program, int64_t value);
void tgk_pass_float(tgk_program *program, float value);
void tgk_pass_group_id(tgk_program *program, uint32_t axis);

/* Passes an Index as a parameter of the graph, so that a new value needs no new recording. */
void tgk_pass_length(tgk_program *program, int64_t value);

/* Gives the launch's cost, in multiply-adds of a matrix product. It decides where a program that
   can be stopped is split. */
void tgk_set_cost(tgk_program *program, int64_t cost);

/* tgk_temporary allocates from a stack. An operation that uses temporaries of its own takes a mark
   first, and releases them after its last launch. */
int64_t tgk_mark_temporaries(const tgk_program *program);
void tgk_release_temporaries(tgk_program *program, int64_t mark);

const tgk_context *tgk_context_of(const tgk_program *program);

#endif
