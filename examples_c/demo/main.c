// Lists the devices, then compiles, runs, checks and times a matrix product on the CPU.
#include <stdio.h>
#include <stdlib.h>

#include <tgrt.h>

#define PANEL 64
#define BLOCK 96
#define QUOTE(x) #x
#define DEFINE(name) "-D" #name "=" QUOTE(name)

enum { N = 1152, RUNS = 10 };

static const char source[] = {
#include "demo/matmul.inc"
    0};

static void check(tg_status status) {
    if (status != TG_OK) {
        fprintf(stderr, "%s: %s\n", tg_status_name(status), tg_last_error());
        exit(1);
    }
}

static void list_devices(void) {
    const char *const *names;
    size_t count;
    check(tg_device_list(&names, &count));
    puts("Devices:");
    for (size_t i = 0; i < count; i++) {
        tg_device *device;
        tg_device_info info = {.struct_size = sizeof info};
        if (tg_device_open(names[i], &device) != TG_OK) {
            printf("  %-7s %s\n", names[i], tg_last_error());
            continue;
        }
        check(tg_device_query(device, &info));
        printf("  %-7s %s, %u compute units, %.1f GiB\n", info.name, info.description,
               info.compute_units, (double)info.memory_size / (1 << 30));
        tg_device_close(device);
    }
}

// A matrix of small whole numbers, so that every sum is exact and the check needs no tolerance.
static tg_buffer *matrix(tg_device *device, float **values) {
    tg_buffer *buffer;
    tg_buffer_info info = {.struct_size = sizeof info};
    check(tg_alloc(device, sizeof(float) * N * N, NULL, &buffer));
    check(tg_buffer_query(buffer, &info));
    *values = info.host_pointer;
    for (int i = 0; i < N * N; i++)
        (*values)[i] = (float)(rand() % 17 - 8);
    return buffer;
}

// Records both kernels as a graph, so that one call runs the whole product.
static tg_graph *record_product(tg_device *device, tg_buffer *c, tg_buffer *a, tg_buffer *b) {
    const char *flags[] = {DEFINE(PANEL), DEFINE(BLOCK)};
    tg_compile_options options = {
        .struct_size = sizeof options, .flags = flags, .flag_count = 2, .buffer_alignment = 64};
    tg_kernel *pack, *matmul;
    tg_buffer *packed;
    check(tg_compile(device, source, "pack", &options, &pack));
    check(tg_compile(device, source, "matmul", &options, &matmul));
    check(tg_alloc(device, sizeof(float) * N * N, NULL, &packed));

    tg_grid panels = tg_grid_1d(N / PANEL, 1), tiles = tg_grid_2d(N / BLOCK, N / PANEL, 1, 1);
    tg_arg pack_args[] = {tg_arg_buffer(packed), tg_arg_buffer(b), tg_arg_i64(N),
                          tg_arg_group_id(0)};
    tg_arg matmul_args[] = {tg_arg_buffer(c), tg_arg_buffer(a),   tg_arg_buffer(packed),
                            tg_arg_i64(N),    tg_arg_group_id(0), tg_arg_group_id(1)};
    tg_queue *recorder;
    tg_graph *graph;
    check(tg_graph_begin(device, &recorder));
    check(tg_launch(recorder, pack, &panels, pack_args, 4));
    check(tg_launch(recorder, matmul, &tiles, matmul_args, 6));
    check(tg_graph_end(recorder, &graph));

    // The graph keeps these alive.
    tg_kernel_free(pack);
    tg_kernel_free(matmul);
    tg_free(packed);
    return graph;
}

static double time_replay(tg_queue *queue, tg_graph *graph) {
    tg_timestamp *start, *end;
    int64_t nanoseconds;
    check(tg_queue_timestamp(queue, &start));
    check(tg_graph_launch(queue, graph, NULL, 0));
    check(tg_queue_timestamp(queue, &end));
    check(tg_queue_sync(queue));
    check(tg_timestamp_elapsed(start, end, TG_FOREVER, &nanoseconds));
    tg_timestamp_free(start);
    tg_timestamp_free(end);
    return (double)nanoseconds * 1e-9;
}

static int count_wrong(const float *c, const float *a, const float *b) {
    int wrong = 0;
    for (int i = 0; i < N; i++) {
        float row[N] = {0};
        for (int k = 0; k < N; k++)
            for (int j = 0; j < N; j++)
                row[j] += a[i * N + k] * b[k * N + j];
        for (int j = 0; j < N; j++)
            wrong += row[j] != c[i * N + j];
    }
    return wrong;
}

// gcc is enough for C, but not for OpenCL C.
static void suggest_clang_if_missing(tg_device *device) {
    tg_compile_options options = {.struct_size = sizeof options, .language = TG_LANG_OPENCL};
    tg_kernel *kernel = NULL;
    if (tg_compile(device, "kernel void f(void) {}", "f", &options, &kernel) ==
        TG_ERROR_UNAVAILABLE)
        puts("\nWith clang 15 or newer, OpenCL C would run on every device, not only on CL.");
    tg_kernel_free(kernel);
}

int main(void) {
    list_devices();

    tg_device *device;
    tg_queue *queue;
    check(tg_device_open("CPU", &device));
    check(tg_device_queue(device, &queue));
    float *a, *b, *c;
    tg_buffer *buffers[] = {matrix(device, &c), matrix(device, &a), matrix(device, &b)};
    tg_graph *product = record_product(device, buffers[0], buffers[1], buffers[2]);

    double best = time_replay(queue, product);
    for (int run = 1; run < RUNS; run++) {
        double seconds = time_replay(queue, product);
        best = seconds < best ? seconds : best;
    }
    int wrong = count_wrong(c, a, b);
    printf("\n%d x %d matrix product on CPU, best of %d: %.2f ms, %.0f GFLOP/s\n", N, N, RUNS,
           best * 1e3, 2e-9 * N * N * N / best);
    printf("%d of %d elements match a plain C product\n", N * N - wrong, N * N);
    suggest_clang_if_missing(device);

    tg_graph_free(product);
    for (int i = 0; i < 3; i++)
        tg_free(buffers[i]);
    tg_device_close(device);
    return wrong != 0;
}
