#include "config.h"

#include "fail.h"
#include "json.h"

#include <stdio.h>
#include <string.h>

static bool same(const char *a, const char *b) { return strcmp(a, b) == 0; }

static int32_t read_size(const JsonReader *json, const char *key, JsonValue value) {
    if (!json_is_count(value) || value.number == 0)
        fail("%s:%d: \"%s\" must be a whole number above 0, without quotes", json->path, json->line,
             key);
    return (int32_t)value.number;
}

static float read_epsilon(const JsonReader *json, const char *key, JsonValue value) {
    if (value.kind != JSON_NUMBER || !(value.number > 0 && value.number <= 1))
        fail("%s:%d: \"%s\" must be a small number above 0, without quotes", json->path, json->line,
             key);
    return (float)value.number;
}

static void check_size(const Config *config, const JsonReader *json, const char *key,
                       JsonValue value) {
    int32_t actual = same(key, "vocab_size")    ? config->vocab
                     : same(key, "n_positions") ? config->context
                     : same(key, "n_embd")      ? config->width
                     : same(key, "n_inner")     ? config->hidden
                     : same(key, "n_layer")     ? config->layers
                                                : 0;
    if (actual && read_size(json, key, value) != actual)
        fail("%s:%d: \"%s\" is %.0f, but model.safetensors has %d; both files must come from the "
             "same model",
             json->path, json->line, key, value.number, actual);
}

static void check_variant(const JsonReader *json, const char *key, JsonValue value) {
    const char *name = value.kind == JSON_STRING ? value.string : "";
    bool tanh_gelu =
        same(name, "gelu_new") || same(name, "gelu_fast") || same(name, "gelu_pytorch_tanh");
    const char *needed = NULL;
    if (same(key, "activation_function") && !tanh_gelu)
        needed = "\"gelu_new\"";
    else if (same(key, "scale_attn_weights") && value.kind != JSON_TRUE)
        needed = "true";
    else if (same(key, "scale_attn_by_inverse_layer_idx") && value.kind != JSON_FALSE)
        needed = "false";
    if (needed)
        fail("%s:%d: only models whose \"%s\" is %s are supported", json->path, json->line, key,
             needed);
}

static void read_file(Config *config, const char *folder) {
    TextFile file = text_file_read(folder, "config.json");
    JsonReader json = json_open(&file);
    const char *key;
    JsonValue value;
    while (json_next(&json, &key, &value)) {
        if (value.kind == JSON_NULL)
            continue;
        if (same(key, "n_head"))
            config->heads = read_size(&json, key, value);
        if (same(key, "layer_norm_epsilon"))
            config->epsilon = read_epsilon(&json, key, value);
        check_size(config, &json, key, value);
        check_variant(&json, key, value);
    }
    if (!config->heads)
        fail("%s has no \"n_head\", the number of attention heads", file.path);
    if (config->width % config->heads != 0)
        fail("%s: \"n_head\" is %d, which does not divide the model's width of %d", file.path,
             config->heads, config->width);
    text_file_free(&file);
}

void config_complete(Config *config, const char *folder) {
    config->epsilon = 1e-5f;
    /* OpenAI's four models all have 64-wide heads. Any other width needs config.json. */
    int32_t width = config->width;
    bool published = width == 768 || width == 1024 || width == 1280 || width == 1600;
    if (published && text_file_is_absent(folder, "config.json")) {
        config->heads = width / 64;
        fprintf(stderr, "gpt2: no config.json; assuming GPT-2's %d heads\n", config->heads);
    } else {
        read_file(config, folder);
    }
}
