/* Greedy decoding: the forward pass, recorded once as graphs and replayed.

   The sequence of tokens and the KV cache stay on the device. A step sends only a position, and
   reads back only the chosen token. */
#ifndef GPT2_DECODER_H
#define GPT2_DECODER_H

#include "weights.h"

typedef struct {
    tg_device *device;
    tg_buffer *tokens;
    tg_graph *prefill; /* fills the cache for a batch of tokens; no logits */
    tg_graph *step;    /* runs one token, and appends the next */
    int32_t position;  /* of the last token, which has not been run yet */
} Decoder;

/* Makes room for `length` tokens in all. The graphs keep the weights' memory alive. */
Decoder decoder_create(tg_device *device, const Config *config, const Weights *weights,
                       int32_t length);
void decoder_free(Decoder *decoder);

/* Starts a sequence of at least one token, and returns once all but the last have been run. */
void decoder_start(Decoder *decoder, const int32_t *prompt, int32_t count);

/* Extends the sequence with the most likely token, and returns it. */
int32_t decoder_next(Decoder *decoder);

#endif
