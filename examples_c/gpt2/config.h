/* The model's sizes. Most come from the tensors' shapes, and the rest from config.json. */
#ifndef GPT2_CONFIG_H
#define GPT2_CONFIG_H

#include <stdint.h>

typedef struct {
    /* From the shapes. */
    int32_t vocab, context, width, hidden, layers;
    /* From config.json. */
    int32_t heads;
    float epsilon;
} Config;

/* Fills in `heads` and `epsilon`. Fails if config.json contradicts the shapes, or asks for a
   variant of GPT-2 that the decoder does not compute. */
void config_complete(Config *config, const char *folder);

#endif
