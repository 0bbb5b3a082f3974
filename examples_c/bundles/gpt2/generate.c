/* Generates text from an exported GPT-2. It reuses the command line, tokenizer and output code of
   examples_c/gpt2. See docs/guides/examples.md. */
#include "generate.h"

#include "clock.h"
#include "device.h"
#include "fail.h"
#include "output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char model_files[] = "model.tgrt, vocab.json and merges.txt";

typedef struct {
    tg_device *device;
    tg_instance *instance;
    size_t chunk;   /* how many tokens `prefill` takes */
    size_t context; /* how many tokens the KV cache holds */
} Model;

static tg_bundle_tensor_info describe(tg_bundle *bundle, const char *function, const char *name) {
    tg_bundle_info info = {.struct_size = sizeof info};
    check(tg_bundle_query(bundle, &info));
    for (size_t i = 0; i < info.tensor_count; i++) {
        tg_bundle_tensor_info tensor = {.struct_size = sizeof tensor};
        check(tg_bundle_describe(bundle, i, &tensor));
        if (tensor.function && !strcmp(tensor.function, function) && !strcmp(tensor.name, name))
            return tensor;
    }
    fail("the bundle has no \"%s\" in a function \"%s\"; make it with export_gpt2.py", name,
         function);
}

static Model load(const Options *options, const Vocab *vocab) {
    char *path = path_join(options->folder, "model.tgrt");
    tg_device *device;
    tg_bundle *bundle;
    check(tg_device_open(options->device, &device));
    check(tg_bundle_load(device, path, NULL, &bundle));

    size_t known = describe(bundle, "decode", "logits").size / sizeof(float);
    if (known != (size_t)vocab->count)
        fail("%s has %d tokens, but %s has %zu; both files must come from the same model",
             vocab->file.path, vocab->count, path, known);
    Model model = {.device = device,
                   .chunk = describe(bundle, "prefill", "tokens").size / sizeof(int32_t),
                   .context = (size_t)describe(bundle, "decode", "position").max + 1};
    check(tg_instance_create(bundle, &model.instance));
    check(tg_bundle_free(bundle));
    free(path);
    return model;
}

static void set(const Model *model, const char *function, const char *variable, size_t value) {
    check(tg_instance_bind(model->instance, function, variable, tg_arg_i64((int64_t)value)));
}

/* Queues a run of `function` with `tokens` at the start of its `input`. */
static void run(const Model *model, const char *function, const char *input, Tokens tokens) {
    tg_buffer *buffer;
    check(tg_instance_buffer(model->instance, function, input, &buffer));
    check(tg_write(buffer, 0, tokens.ids, tokens.count * sizeof *tokens.ids));
    check(tg_free(buffer));
    check(tg_instance_run(NULL, model->instance, function));
}

/* Returns the most likely token after `function`'s last run. To sample, read "logits" instead. */
static int32_t prediction(const Model *model, const char *function) {
    tg_buffer *buffer;
    int32_t token;
    check(tg_instance_buffer(model->instance, function, "next", &buffer));
    check(tg_read(buffer, 0, &token, sizeof token));
    check(tg_free(buffer));
    return token;
}

static int32_t prefill(const Model *model, Tokens prompt) {
    for (size_t start = 0; start < prompt.count; start += model->chunk) {
        /* A short chunk leaves stale tokens, but their cache entries are overwritten before use. */
        size_t count = prompt.count - start < model->chunk ? prompt.count - start : model->chunk;
        set(model, "prefill", "start", start);
        set(model, "prefill", "last", count - 1);
        run(model, "prefill", "tokens", (Tokens){prompt.ids + start, count});
    }
    return prediction(model, "prefill");
}

static int32_t decode(const Model *model, int32_t token, size_t position) {
    set(model, "decode", "position", position);
    run(model, "decode", "token", (Tokens){&token, 1});
    return prediction(model, "decode");
}

void generate(const Options *options, const Vocab *vocab, Tokens prompt) {
    int32_t first;
    Tokens context = tokens_to_continue(vocab, prompt, &first);
    double started = now();
    Model model = load(options, vocab);
    options_check_length(options, context.count, model.context);

    double loaded = now();
    Output output = {.vocab = vocab, .as_ids = options->ids};
    if (!options->ids)
        output_tokens(&output, prompt.ids, prompt.count);
    int32_t token = prefill(&model, context);

    double prompted = now();
    for (size_t i = 0; i < (size_t)options->tokens; i++) {
        if (i > 0)
            token = decode(&model, token, context.count + i - 1);
        output_tokens(&output, &token, 1);
    }
    double decoding = now() - prompted;
    output_finish(&output);

    check(tg_instance_free(model.instance));
    check(tg_device_close(model.device));
    fprintf(stderr, "%.1f tokens/s (load %.2f s; prompt of %zu in %.2f s; %d new in %.2f s)\n",
            options->tokens > 1 ? (options->tokens - 1) / decoding : 0, loaded - started,
            context.count, prompted - loaded, options->tokens, decoding);
}
