// gpu DEVICE: compares libtgrt on a GPU with direct calls to the driver on the same stream.
//
// On a stand-in driver the times mean nothing, and a run only checks that the benchmark works. With
// TGRT_SIM_NULL=1 the stand-in does no work, so the launch figures are libtgrt's own overhead.
#include <dlfcn.h>
#include <string.h>

#include "harness.h"

enum { GRAPH_KERNELS = 200 };

static const char source[] =
    "extern \"C\" __global__ void tiny(unsigned *out, const unsigned *a, const unsigned *b) {"
    "    *out += *a + *b; }";

static tiny t;
static int is_hip;
static void *library, *function, *stream, *direct, *executable;
static uint64_t addresses[3];
static void *params[] = {&addresses[0], &addresses[1], &addresses[2]};
static tg_graph *graph;
static tg_buffer *on_device, *pinned;
static char *pageable;

static int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                     void *, void **, void **);
static int (*sync_stream)(void *), (*launch_graph)(void *, void *);

// Stores the address of the driver's function, by its CUDA or HIP name, in `*pointer`.
static void find(void *pointer, const char *cuda, const char *hip) {
    void *symbol = dlsym(library, is_hip ? hip : cuda);
    REQUIRE(symbol);
    memcpy(pointer, &symbol, sizeof symbol);
}

static void open_driver(const tg_device_info *device) {
    const char *names[] = {getenv(is_hip ? "TGRT_HIP_LIB" : "TGRT_CUDA_LIB"),
                           "libcuda.so.1",
                           "libamdhip64.so.7",
                           "libamdhip64.so.6",
                           "libamdhip64.so.5",
                           "libamdhip64.so"};
    for (int i = 0; i < 6 && !library; i++)
        if (names[i] && (i == 0 || is_hip == (i > 1)))
            library = dlopen(names[i], RTLD_NOW | RTLD_NOLOAD);
    REQUIRE(library);
    int (*make_current)(uint64_t);
    find(&make_current, "cuCtxSetCurrent", "hipSetDevice");
    find(&launch, "cuLaunchKernel", "hipModuleLaunchKernel");
    find(&sync_stream, "cuStreamSynchronize", "hipStreamSynchronize");
    find(&launch_graph, "cuGraphLaunch", "hipGraphLaunch");
    REQUIRE(make_current(device->native_context) == 0);

    tg_queue *queue;
    tg_queue_info queue_info = {.struct_size = sizeof queue_info};
    tg_kernel_info kernel_info = {.struct_size = sizeof kernel_info};
    check(tg_device_queue(t.device, &queue));
    check(tg_queue_query(queue, &queue_info));
    check(tg_kernel_query(t.kernel, &kernel_info));
    stream = (void *)(uintptr_t)queue_info.native;
    function = (void *)(uintptr_t)kernel_info.native;
    for (int i = 0; i < 3; i++) {
        tg_buffer_info info = {.struct_size = sizeof info};
        check(tg_buffer_query(t.args[i].value.buffer, &info));
        addresses[i] = info.device_address;
    }
}

static void record_graphs(void) {
    tg_queue *recorder;
    check(tg_graph_begin(t.device, &recorder));
    for (int i = 0; i < GRAPH_KERNELS; i++)
        check(tg_launch(recorder, t.kernel, NULL, t.args, 3));
    check(tg_graph_end(recorder, &graph));

    struct {
        void *function;
        unsigned groups[3], local[3], shared_bytes;
        void **params, **extra;
    } cuda = {function, {1, 1, 1}, {1, 1, 1}, 0, params, NULL};
    struct {
        unsigned local[3];
        void **extra, *function;
        unsigned groups[3];
        void **params;
        unsigned shared_bytes;
    } hip = {{1, 1, 1}, NULL, function, {1, 1, 1}, params, 0};
    int (*create)(void **, unsigned), (*instantiate)(void **, void *, uint64_t);
    int (*add)(void **, void *, void **, size_t, void *);
    find(&create, "cuGraphCreate", "hipGraphCreate");
    find(&add, "cuGraphAddKernelNode", "hipGraphAddKernelNode");
    find(&instantiate, "cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags");
    void *node = NULL;
    REQUIRE(create(&direct, 0) == 0);
    for (int i = 0; i < GRAPH_KERNELS; i++) {
        void *before = node;
        REQUIRE(add(&node, direct, &before, i > 0, is_hip ? (void *)&hip : (void *)&cuda) == 0);
    }
    REQUIRE(instantiate(&executable, direct, 0) == 0);
}

static void free_graphs(void) {
    int (*destroy)(void *), (*destroy_executable)(void *);
    find(&destroy, "cuGraphDestroy", "hipGraphDestroy");
    find(&destroy_executable, "cuGraphExecDestroy", "hipGraphExecDestroy");
    REQUIRE(destroy_executable(executable) == 0 && destroy(direct) == 0);
    check(tg_graph_free(graph));
}

static void our_stream(long count) {
    tiny_launch(&t, NULL, count);
    check(tg_sync(t.device));
}

static void direct_stream(long count) {
    for (long i = 0; i < count; i++)
        REQUIRE(launch(function, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL) == 0);
    REQUIRE(sync_stream(stream) == 0);
    t.expected += (unsigned)count;
}

static void our_replay(long count) {
    for (long i = 0; i < count; i++)
        check(tg_graph_launch(NULL, graph, NULL, 0));
    check(tg_sync(t.device));
    t.expected += (unsigned)count * GRAPH_KERNELS;
}

static void direct_replay(long count) {
    for (long i = 0; i < count; i++)
        REQUIRE(launch_graph(executable, stream) == 0);
    REQUIRE(sync_stream(stream) == 0);
    t.expected += (unsigned)count * GRAPH_KERNELS;
}

static void pageable_upload(long bytes) { check(tg_write(on_device, 0, pageable, (size_t)bytes)); }

static void pinned_upload(long bytes) {
    check(tg_copy(NULL, on_device, 0, pinned, 0, (size_t)bytes));
    check(tg_sync(t.device));
}

static void measure_uploads(long bytes) {
    tg_alloc_options options = {sizeof options, TG_MEM_HOST | TG_MEM_ZERO};
    check(tg_alloc(t.device, (size_t)bytes, &options, &pinned));
    on_device = zeroed(t.device, (size_t)bytes);
    REQUIRE((pageable = malloc((size_t)bytes)));
    memset(pageable, 7, (size_t)bytes);
    measure_pair("upload_ns_per_byte", pageable_upload, pinned_upload, bytes);
    char last;
    pageable_upload(bytes);
    check(tg_read(on_device, (size_t)bytes - 1, &last, 1));
    REQUIRE(last == 7);
    free(pageable);
    check(tg_free(on_device));
    check(tg_free(pinned));
}

// On a driver that does no work, only launches can be measured.
static void measure_launches(const tg_device_info *device, int simulated, int null_driver) {
    t = tiny_open(device->name, source);
    open_driver(device);
    measure_pair("launch_ns", our_stream, direct_stream, simulated && !null_driver ? 10 : 100000);
    if (!null_driver) {
        record_graphs();
        measure_pair("replay_ns", our_replay, direct_replay, simulated ? 1 : 100);
        tiny_verify(&t);
        free_graphs();
    }
    for (int i = 0; i < 3; i++)
        check(tg_free(t.args[i].value.buffer));
    check(tg_kernel_free(t.kernel));
    check(tg_device_close(t.device));
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    tg_device *device;
    tg_device_info info = {.struct_size = sizeof info};
    check(tg_device_open(argv[1], &device));
    check(tg_device_query(device, &info));
    int simulated = (info.flags & TG_DEVICE_SIMULATED) != 0,
        null_driver = simulated && getenv("TGRT_SIM_NULL");
    printf("simulated %d\n", simulated);
    is_hip = strcmp(info.kind, "HIP") == 0;
    if (is_hip || strcmp(info.kind, "CUDA") == 0)
        measure_launches(&info, simulated, null_driver);
    t.device = device;
    if (!null_driver)
        measure_uploads(simulated ? 8 << 20 : 256 << 20);
    check(tg_device_close(device));
    return 0;
}
