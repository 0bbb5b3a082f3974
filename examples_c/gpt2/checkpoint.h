/* model.safetensors: finds GPT-2's tensors by name, and checks their types and shapes. */
#ifndef GPT2_CHECKPOINT_H
#define GPT2_CHECKPOINT_H

#include "config.h"

#include <stdbool.h>
#include <tgrt.h>

typedef struct {
    char *path;
    tg_tensors *tensors;
    const char *token_table; /* the name of the token embeddings */
    Config config;
} Checkpoint;

/* Reads the file's header and config.json, but no weights. */
Checkpoint checkpoint_open(const char *folder);
void checkpoint_close(Checkpoint *checkpoint);

/* Names are given without the "transformer." prefix that some files have. */
bool checkpoint_has(const Checkpoint *checkpoint, const char *name);

/* Returns the index of a float32 tensor of shape [rows, columns], or [columns] if `rows` is 0. */
size_t checkpoint_require(const Checkpoint *checkpoint, const char *name, int32_t rows,
                          int32_t columns);

#endif
