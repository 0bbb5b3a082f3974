#include "checkpoint.h"

#include "device.h"
#include "fail.h"
#include "text_file.h"

#include <stdio.h>
#include <stdlib.h>

/* MAX_SIDE leaves room to triple a size within 32 bits. */
enum { MAX_NAME = 96, MAX_SIDE = 1 << 24 };

static bool find(const Checkpoint *checkpoint, const char *name, size_t *index) {
    char prefixed[MAX_NAME];
    snprintf(prefixed, sizeof prefixed, "transformer.%s", name);
    return tg_tensors_find(checkpoint->tensors, name, index) == TG_OK ||
           tg_tensors_find(checkpoint->tensors, prefixed, index) == TG_OK;
}

bool checkpoint_has(const Checkpoint *checkpoint, const char *name) {
    size_t index;
    return find(checkpoint, name, &index);
}

typedef struct {
    size_t index;
    int32_t rows, columns; /* a vector has 0 rows */
} Tensor;

static Tensor describe(const Checkpoint *checkpoint, const char *name, size_t rank) {
    const char *path = checkpoint->path;
    size_t index;
    if (!find(checkpoint, name, &index))
        fail("%s has no tensor \"%s\", so it is not a whole GPT-2 model", path, name);
    tg_tensor_info info = {.struct_size = sizeof info};
    check(tg_tensors_describe(checkpoint->tensors, index, &info));
    if (info.dtype != TG_DTYPE_F32)
        fail("%s: \"%s\" is not float32; convert the weights to float32", path, name);
    if (info.rank != rank)
        fail("%s: \"%s\" has %zu dimensions, not %zu", path, name, info.rank, rank);
    for (size_t axis = 0; axis < rank; axis++)
        if (info.shape[axis] == 0 || info.shape[axis] > MAX_SIDE)
            fail("%s: \"%s\" has a dimension outside 1 to %d", path, name, MAX_SIDE);
    return (Tensor){index, rank == 2 ? (int32_t)info.shape[0] : 0, (int32_t)info.shape[rank - 1]};
}

size_t checkpoint_require(const Checkpoint *checkpoint, const char *name, int32_t rows,
                          int32_t columns) {
    Tensor tensor = describe(checkpoint, name, rows ? 2 : 1);
    if (tensor.rows == rows && tensor.columns == columns)
        return tensor.index;
    if (rows)
        fail("%s: \"%s\" has shape [%d, %d], but the other tensors call for [%d, %d]",
             checkpoint->path, name, tensor.rows, tensor.columns, rows, columns);
    fail("%s: \"%s\" has shape [%d], but the other tensors call for [%d]", checkpoint->path, name,
         tensor.columns, columns);
}

static int32_t count_layers(const Checkpoint *checkpoint) {
    for (int32_t layer = 0;; layer++) {
        char name[MAX_NAME / 2];
        snprintf(name, sizeof name, "h.%d.mlp.c_fc.weight", layer);
        if (!checkpoint_has(checkpoint, name))
            return layer;
    }
}

Checkpoint checkpoint_open(const char *folder) {
    Checkpoint checkpoint = {.path = path_join(folder, "model.safetensors")};
    check(tg_tensors_open(checkpoint.path, &checkpoint.tensors));

    Config *config = &checkpoint.config;
    /* With tied weights, the file may store the shared table under either name. */
    bool head_only =
        !checkpoint_has(&checkpoint, "wte.weight") && checkpoint_has(&checkpoint, "lm_head.weight");
    checkpoint.token_table = head_only ? "lm_head.weight" : "wte.weight";
    Tensor tokens = describe(&checkpoint, checkpoint.token_table, 2);
    config->vocab = tokens.rows;
    config->width = tokens.columns;
    config->context = describe(&checkpoint, "wpe.weight", 2).rows;
    config->hidden = describe(&checkpoint, "h.0.mlp.c_fc.weight", 2).columns;
    config->layers = count_layers(&checkpoint);
    config_complete(config, folder);
    return checkpoint;
}

void checkpoint_close(Checkpoint *checkpoint) {
    check(tg_tensors_free(checkpoint->tensors));
    free(checkpoint->path);
}
