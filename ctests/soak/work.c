// One round of mixed work. It avoids calling `scratch` and `formatted` in each round, because their
// memory is held until the run ends and would look like a leak.

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "soak.h"

// Only one round in this many runs a compiler.
enum { COMPILE_PERIOD = 25 };

static uint32_t first_u32(tg_buffer *buffer) {
    uint32_t word;
    CHECK_OK(tg_read(buffer, 0, &word, sizeof word));
    return word;
}

static void check_total_grew(const struct workspace *workspace, uint32_t before, uint32_t amount) {
    CHECK_OK(tg_sync(workspace->device));
    CHECK_EQ(first_u32(workspace->total), before + amount);
}

static void use_buffers(struct workspace *workspace, unsigned round) {
    for (uint32_t flags = 0; flags <= TG_MEM_ZERO + TG_MEM_HOST + TG_MEM_UNPOOLED; flags++) {
        const tg_alloc_options options = {sizeof options, flags};
        const size_t size = 256 + 4 * (round * 997 % 4096);
        tg_buffer *buffer, *view;
        CHECK_OK(tg_alloc(workspace->device, size, &options, &buffer));
        CHECK_OK(tg_view(buffer, 128, 4, &view));
        CHECK_OK(tg_fill(NULL, buffer, 0, size, &round, 4));
        CHECK_OK(tg_free(buffer));
        CHECK_EQ(first_u32(view), round);
        CHECK_OK(tg_free(view));
    }
    tg_buffer *wrapped;
    const tg_wrap_options options = {sizeof options, 0, free, aligned_alloc(4096, 4096)};
    CHECK_OK(tg_wrap(workspace->device, options.user, 4096, &options, &wrapped));
    CHECK_OK(tg_copy(NULL, wrapped, 0, workspace->total, 0, 4));
    CHECK_EQ(first_u32(wrapped), first_u32(workspace->total));
    CHECK_OK(tg_free(wrapped));
}

// Unique sources would slowly fill libtgrt's and the driver's caches, which looks like a leak. So
// this recompiles one source, whose header alternates between two kernels.
static tg_binary *recompile(const struct workspace *workspace, unsigned round) {
    static const char *header;
    header = header ? header : fixture_path("changing.h");
    const char *entry = round / COMPILE_PERIOD % 2 ? "odd" : "even";
    char *source;
    FILE *file = fopen(header, "w");
    CHECK(file && fprintf(file, "KERNEL %s(void) {}\n", entry) > 0 && fclose(file) == 0);
    CHECK(asprintf(&source, "%s\n#include \"%s\"\n", workspace->under_test->source, header) > 0);
    tg_binary *binary;
    tg_kernel *kernel;
    CHECK_OK(
        tg_binary_compile(workspace->device, NULL, (const char *[]){source}, 1, NULL, &binary));
    CHECK_OK(tg_kernel_load(workspace->device, binary, entry, &kernel));
    CHECK_OK(tg_kernel_free(kernel));
    free(source);
    return binary;
}

// Compiles a broken source. Standard error is silenced on OpenCL only, because a driver such as
// PoCL prints a count of errors there. Output from any other backend fails the test.
static void fail_to_compile(const struct workspace *workspace) {
    const char *broken = "broken";
    tg_binary *binary;
    const int saved_stderr = dup(STDERR_FILENO), dev_null = open("/dev/null", O_WRONLY);
    if (workspace->under_test->info.native_language == TG_LANG_OPENCL) {
        CHECK(dup2(dev_null, STDERR_FILENO) >= 0);
    }
    const tg_status status = tg_binary_compile(workspace->device, NULL, &broken, 1, NULL, &binary);
    CHECK(dup2(saved_stderr, STDERR_FILENO) >= 0 && !close(saved_stderr) && !close(dev_null));
    CHECK_STATUS(status, TG_ERROR_COMPILE);
}

static void use_new_kernels(struct workspace *workspace, unsigned round) {
    const struct test_device *under_test = workspace->under_test;
    const uint32_t before = first_u32(workspace->total);
    tg_binary *binary;
    const bool compiles = round % COMPILE_PERIOD == 0;
    if (compiles) {
        fail_to_compile(workspace);
    }
    // `recompile` relies on `#include`, which LLVM IR lacks, so an IR device loads the stored
    // binary.
    if (compiles && under_test->info.native_language != TG_LANG_LLVM_IR) {
        binary = recompile(workspace, round);
    } else {
        CHECK_OK(tg_binary_load(under_test->code.bytes, under_test->code.size, &binary));
    }
    // The new kernel replaces the old while a launch of the old is still queued.
    add_one(workspace, NULL, workspace->total);
    CHECK_OK(tg_kernel_free(workspace->add));
    CHECK_OK(tg_kernel_load(workspace->device, binary, "add", &workspace->add));
    CHECK_OK(tg_binary_free(binary));
    add_one(workspace, NULL, workspace->total);
    check_total_grew(workspace, before, 2);
}

static void use_a_graph(struct workspace *workspace) {
    const uint32_t before = first_u32(workspace->total);
    tg_queue *recorder;
    tg_buffer *parameter;
    tg_graph *graph;
    CHECK_OK(tg_graph_begin(workspace->device, &recorder));
    CHECK_OK(tg_graph_buffer(recorder, 0, 4, &parameter));
    for (int i = 0; i < 4; i++) {
        add_one(workspace, recorder, parameter);
    }
    CHECK_OK(tg_free(parameter));
    CHECK_OK(tg_graph_end(recorder, &graph));
    const tg_arg total = tg_arg_buffer(workspace->total);
    for (int i = 0; i < 3; i++) {
        CHECK_OK(tg_graph_launch(workspace->queue, graph, &total, 1));
    }
    CHECK_OK(tg_graph_free(graph));
    check_total_grew(workspace, before, 12);
}

static void use_signals(struct workspace *workspace) {
    const uint32_t before = first_u32(workspace->total);
    const uint64_t first = ++workspace->last_signal_value, second = ++workspace->last_signal_value;
    tg_queue *follower;
    tg_timestamp *start, *end;
    int64_t elapsed;
    CHECK_OK(tg_queue_create(workspace->device, &follower));
    CHECK_OK(tg_queue_wait(follower, workspace->signal, first));
    add_one(workspace, follower, workspace->total);
    CHECK_OK(tg_queue_signal(follower, workspace->signal, second));
    CHECK_OK(tg_queue_free(follower));
    CHECK_STATUS(tg_signal_wait(workspace->signal, second, 1000), TG_ERROR_TIMEOUT);
    CHECK_OK(tg_queue_timestamp(workspace->queue, &start));
    add_one(workspace, workspace->queue, workspace->total);
    CHECK_OK(tg_queue_timestamp(workspace->queue, &end));
    CHECK_OK(tg_queue_signal(workspace->queue, workspace->signal, first));
    CHECK_OK(tg_signal_wait(workspace->signal, second, TG_FOREVER));
    CHECK_OK(tg_timestamp_elapsed(start, end, TG_FOREVER, &elapsed));
    CHECK_OK(tg_timestamp_free(start));
    CHECK_OK(tg_timestamp_free(end));
    check_total_grew(workspace, before, 2);
}

// Fails `queue` before it reaches a queued signal command, and checks that a wait for that value
// gets the error. Then sets the value from the host, so that later rounds can continue.
static void fail_before_signal(struct workspace *workspace, tg_queue *queue) {
    CHECK_OK(tg_queue_wait(queue, workspace->signal, ++workspace->last_signal_value));
    CHECK_OK(tg_queue_callback(queue, fail_the_queue, NULL));
    CHECK_OK(tg_queue_signal(queue, workspace->signal, workspace->last_signal_value + 1));
    CHECK_OK(tg_signal_set(workspace->signal, workspace->last_signal_value++));
    CHECK_STATUS(tg_queue_sync(queue), TG_ERROR_IO);
    CHECK_STATUS(tg_signal_wait(workspace->signal, workspace->last_signal_value, TG_FOREVER),
                 TG_ERROR_IO);
    CHECK_OK(tg_signal_set(workspace->signal, workspace->last_signal_value));
}

static void fail_and_recover(struct workspace *workspace) {
    fail_before_signal(workspace, workspace->queue);
    CHECK_OK(tg_queue_reset(workspace->queue));

    tg_queue *never_reset;
    CHECK_OK(tg_queue_create(workspace->device, &never_reset));
    fail_before_signal(workspace, never_reset);
    CHECK_OK(tg_queue_free(never_reset));
    // Until a worker has released the failed queue, a sync of the device may still report its
    // error.
    while (tg_sync(workspace->device) == TG_ERROR_IO) {
        usleep(100);
    }

    tg_signal *abandoned;
    CHECK_OK(tg_signal_create(&abandoned));
    CHECK_OK(tg_queue_wait(workspace->queue, abandoned, 1));
    CHECK_OK(tg_signal_free(abandoned));
    CHECK_STATUS(tg_queue_sync(workspace->queue), TG_ERROR_CANCELLED);
    CHECK_OK(tg_queue_reset(workspace->queue));

    tg_buffer *buffer;
    CHECK_STATUS(tg_alloc(workspace->device, SIZE_MAX, NULL, &buffer), TG_ERROR_OUT_OF_MEMORY);
    CHECK_STATUS(tg_launch(NULL, workspace->add, NULL, NULL, 0), TG_ERROR_INVALID_ARGUMENT);
}

static void *use_from_thread(void *argument) {
    const struct workspace *workspace = argument;
    tg_buffer *buffer;
    CHECK_OK(tg_alloc(workspace->device, 1000, NULL, &buffer));
    CHECK_OK(tg_free(buffer));
    CHECK_STATUS(tg_free(buffer), TG_ERROR_INVALID_HANDLE);
    add_one(workspace, NULL, workspace->total);
    CHECK_OK(tg_sync(workspace->device));
    return NULL;
}

static void use_short_lived_threads(struct workspace *workspace) {
    const uint32_t before = first_u32(workspace->total);
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT(threads); i++) {
        CHECK_EQ(pthread_create(&threads[i], NULL, use_from_thread, workspace), 0);
    }
    for (size_t i = 0; i < COUNT(threads); i++) {
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    }
    check_total_grew(workspace, before, COUNT(threads));
}

static void use_files(struct workspace *workspace) {
    static const char *name;
    name = name ? name : formatted("DISK:%s", fixture_path("data"));
    const tg_alloc_options writable = {sizeof writable, TG_MEM_WRITE_FILE};
    tg_device *disk;
    tg_buffer *file, *mapped, *tensor;
    tg_tensors *tensors;
    CHECK_OK(tg_device_open(name, &disk));
    CHECK_OK(tg_alloc(disk, 4096, &writable, &file));
    CHECK_OK(tg_copy(NULL, file, 0, workspace->total, 0, 4));
    CHECK_EQ(first_u32(file), first_u32(workspace->total));
    CHECK_OK(tg_map(workspace->device, file, NULL, &mapped));
    CHECK_OK(tg_device_close(disk));
    CHECK_OK(tg_free(file));
    CHECK_EQ(first_u32(mapped), first_u32(workspace->total));
    CHECK_OK(tg_free(mapped));
    CHECK_EQ(unlink(strchr(name, ':') + 1), 0);

    CHECK_OK(tg_tensors_load(workspace->device, model_path, NULL, &tensors));
    CHECK_OK(tg_tensors_view(tensors, 1, &tensor));
    CHECK_OK(tg_tensors_free(tensors));
    CHECK_EQ(first_u32(tensor), 0);
    CHECK_OK(tg_free(tensor));
}

static void use_a_bundle(struct workspace *workspace, unsigned round) {
    tg_bundle *bundle;
    tg_instance *instance;
    tg_buffer *output;
    // Rewrite the bundle once in each period, in the round after the one that compiles.
    if (round % COMPILE_PERIOD == 1) {
        write_bundle(workspace->under_test);
    }
    CHECK_OK(tg_bundle_load(workspace->device, workspace->under_test->bundle_path, NULL, &bundle));
    CHECK_OK(tg_instance_create(bundle, &instance));
    CHECK_OK(tg_bundle_free(bundle));
    CHECK_OK(tg_instance_bind(instance, NULL, "n", tg_arg_i32(3)));
    CHECK_OK(tg_instance_bind(instance, NULL, "x", tg_arg_buffer(workspace->total)));
    CHECK_OK(tg_instance_run(NULL, instance, NULL));
    CHECK_OK(tg_instance_reset(NULL, instance));
    CHECK_OK(tg_instance_buffer(instance, NULL, "y", &output));
    CHECK_OK(tg_instance_free(instance));
    CHECK_EQ(first_u32(output), first_u32(workspace->total));
    CHECK_OK(tg_free(output));
}

void do_mixed_work(struct workspace *workspace, unsigned round) {
    use_buffers(workspace, round);
    use_new_kernels(workspace, round);
    use_a_graph(workspace);
    use_signals(workspace);
    fail_and_recover(workspace);
    use_short_lived_threads(workspace);
    use_files(workspace);
    use_a_bundle(workspace, round);
}
