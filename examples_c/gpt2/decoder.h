/* Greedy decoding: the forward pass as a program of the kernel library.

   Each pass clears the program, adds its operations and runs it. Token ids and positions are read
   from a buffer, so consecutive steps differ only in the number of keys, and the library replays
   the graph that it recorded for the first. */
#ifndef GPT2_DECODER_H
#define GPT2_DECODER_H

#include "weights.h"

typedef struct {
    Config config;
    tg_queue *queue;
    tgk_context *context;
    tgk_program *program;
    Weights weights;
    tg_buffer *indices;      /* a pass's token ids and positions, and the token that it chose */
    tgk_tensor cache;        /* axes: a position's keys and then its values, position, layer */
    int32_t token, position; /* of the last token, which has not been run yet */
} Decoder;

/* Loads the weights, and makes room for `length` tokens in all. */
Decoder decoder_create(tg_device *device, const Checkpoint *checkpoint, int32_t length);
void decoder_free(Decoder *decoder);

/* Starts a sequence of at least one token, and returns once all but the last have been run. */
void decoder_start(Decoder *decoder, const int32_t *prompt, int32_t count);

/* Extends the sequence with the most likely token, and returns it. */
int32_t decoder_next(Decoder *decoder);

#endif
