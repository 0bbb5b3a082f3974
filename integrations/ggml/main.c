// Compares the custom op with ggml's own RMS norm, and checks that libtgrt started no threads.

#include "op.h"

#include <dirent.h>
#include <ggml-cpu.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// The rows do not divide evenly among the threads.
enum { WIDTH = 1000, ROWS = 37, BATCH = 3, THREADS = 4 };
static const float EPS = 1e-5f;

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        exit(1);
    }
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    require(tasks != NULL, "cannot list the threads; is /proc mounted?");
    int count = 0;
    for (struct dirent *task; (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static const float *compute(struct ggml_context *ctx, struct ggml_tensor *result) {
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, result);
    require(ggml_graph_compute_with_ctx(ctx, graph, THREADS) == GGML_STATUS_SUCCESS, "ggml failed");
    return ggml_get_data_f32(result);
}

int main(void) {
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){.mem_size = 16 << 20});
    struct ggml_tensor *x = ggml_new_tensor_3d(ctx, GGML_TYPE_F32, WIDTH, ROWS, BATCH);
    int count = (int)ggml_nelements(x);
    for (int i = 0; i < count; i++)
        ggml_get_data_f32(x)[i] = sinf(i) * (1 + i / WIDTH);

    const float *expected = compute(ctx, ggml_rms_norm(ctx, x, EPS));
    int before = count_threads();

    rms_norm_op op;
    if (rms_norm_open(&op, EPS) != TG_OK)
        require(false, tg_last_error());
    const float *actual = compute(ctx, rms_norm_node(ctx, &op, x));
    require(op.status == TG_OK, op.error);
    int after = count_threads();

    int matching = 0;
    for (int i = 0; i < count; i++)
        matching += fabsf(actual[i] - expected[i]) <= 1e-6f * fabsf(expected[i]);
    printf("%d of %d elements match ggml_rms_norm\n", matching, count);
    printf("%d threads before libtgrt, %d after\n", before, after);

    rms_norm_close(&op);
    ggml_free(ctx);
    return matching == count && after == before ? 0 : 1;
}
