/* The steps of the forward pass, which has two sets of kernels: tuned C for the CPU, and OpenCL C
   for every other device. Both read the same weights, and keep activations in the same buffers. */
#ifndef GPT2_PASS_H
#define GPT2_PASS_H

#include "weights.h"

/* The number of prompt tokens in one pass over the weights: enough to make the pass compute-bound,
   and few enough that their activations stay in the L2 cache. */
enum { BATCH = 48 };

/* The parameters of the graphs. Only the prefill graph has the second. */
enum { PARAM_POSITION, PARAM_ROWS };

/* The kernels. Only the OpenCL C source has STORE_KV, so it must stay last. */
enum {
    EMBED,
    NORM,
    LINEAR,
    LINEAR_GELU,
    LINEAR_ADD,
    ATTENTION,
    BEST,
    APPEND,
    STORE_KV,
    KERNEL_COUNT
};

enum { RESIDUAL, NORMED, QKV, MIXED, HIDDEN, CACHE, SCORES, CANDIDATES, BUFFER_COUNT };

/* State for recording the graphs. It is freed afterwards, as a graph keeps alive what it uses. */
typedef struct {
    const Config *config;
    const Weights *weights;
    tg_kernel *kernels[KERNEL_COUNT];
    tg_buffer *buffers[BUFFER_COUNT];
    tg_buffer *tokens;
    int32_t capacity; /* positions in the cache */
    tg_queue *recorder;
    tg_arg rows;
} Pass;

/* One set of kernels, and how to record each step with it. */
typedef struct {
    const char *source;
    int kernel_count;
    size_t rows_at_once; /* how many rows' attention scores exist at one time */
    void (*embed)(const Pass *pass);
    void (*norm)(const Pass *pass, Norm norm);
    void (*linear)(const Pass *pass, int kernel, int out, int in, Linear linear);
    void (*attention)(const Pass *pass, int32_t layer);
    void (*choose)(const Pass *pass);
} Steps;

extern const Steps tuned_steps, portable_steps;

static inline size_t layer_cache_floats(const Pass *pass) {
    int32_t heads = pass->config->heads, head_size = pass->config->width / heads;
    return (size_t)heads * (size_t)pass->capacity * ((size_t)head_size + padded(head_size));
}

static inline tg_arg buffer(const Pass *pass, int index) {
    return tg_arg_buffer(pass->buffers[index]);
}

#endif
