/* Generates text from a checkpoint, with the kernel library. */
#include "generate.h"

#include "clock.h"
#include "decoder.h"
#include "device.h"
#include "fail.h"
#include "output.h"

#include <stdio.h>

const char model_files[] = "model.safetensors, vocab.json, merges.txt and config.json";

/* Checks that the request fits the model, then loads the weights. */
static Decoder load(tg_device *device, const Options *options, const Vocab *vocab,
                    size_t prompt_count) {
    Checkpoint checkpoint = checkpoint_open(options->folder);
    const Config *config = &checkpoint.config;
    if (vocab->count != config->vocab)
        fail("%s has %d tokens, but %s has %d; both files must come from the same model",
             vocab->file.path, vocab->count, checkpoint.path, config->vocab);
    options_check_length(options, prompt_count, (size_t)config->context);
    size_t length = prompt_count + (size_t)options->tokens;

    Decoder decoder = decoder_create(device, &checkpoint, (int32_t)length);
    checkpoint_close(&checkpoint);
    return decoder;
}

void generate(const Options *options, const Vocab *vocab, Tokens prompt) {
    int32_t first;
    Tokens context = tokens_to_continue(vocab, prompt, &first);
    double started = now();
    tg_device *device;
    check(tg_device_open(options->device, &device));
    Decoder decoder = load(device, options, vocab, context.count);

    double loaded = now();
    Output output = {.vocab = vocab, .as_ids = options->ids};
    if (!options->ids)
        output_tokens(&output, prompt.ids, prompt.count);
    decoder_start(&decoder, context.ids, (int32_t)context.count);

    double prompted = now();
    for (int32_t i = 0; i < options->tokens; i++) {
        int32_t token = decoder_next(&decoder);
        output_tokens(&output, &token, 1);
    }
    double decoding = now() - prompted;
    output_finish(&output);

    decoder_free(&decoder);
    check(tg_device_close(device));
    fprintf(stderr, "%.1f tokens/s (load %.2f s; prompt of %zu in %.2f s; %d new in %.2f s)\n",
            options->tokens ? options->tokens / decoding : 0, loaded - started, context.count,
            prompted - loaded, options->tokens, decoding);
}
