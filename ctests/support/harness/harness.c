#include "harness.h"

#include <pthread.h>
#include <stdlib.h>

const char *device_name;
tg_device_info device_info = {.struct_size = sizeof device_info};
const struct dialect *dialect;
tg_device *device;
tg_queue *default_queue;

void open_tested_device(void) {
    device = open_device(device_name);
    default_queue = queue_of(device);
    CHECK_OK(tg_device_query(device, &device_info));
    dialect = find_dialect(device_info.native_language);
}

// Some cases end with the device failed or closed, so only a timeout is an error.
void finish_queued_work(void) { CHECK(tg_sync_timeout(device, LONG_TIMEOUT) != TG_ERROR_TIMEOUT); }

// The case may already have freed the handle, so TG_ERROR_INVALID_HANDLE is accepted.
#define DEFINE_CLEANUP(name, free_function)                                                        \
    static void name(void *handle) {                                                               \
        tg_status status = free_function(handle);                                                  \
        CHECK(status == TG_OK || status == TG_ERROR_INVALID_HANDLE);                               \
    }

DEFINE_CLEANUP(drop_device, tg_device_close)
DEFINE_CLEANUP(drop_queue, tg_queue_free)
DEFINE_CLEANUP(drop_graph, tg_graph_free)
DEFINE_CLEANUP(drop_signal, tg_signal_free)
DEFINE_CLEANUP(drop_timestamp, tg_timestamp_free)
DEFINE_CLEANUP(drop_buffer, tg_free)
DEFINE_CLEANUP(drop_kernel, tg_kernel_free)
DEFINE_CLEANUP(drop_binary, tg_binary_free)
DEFINE_CLEANUP(drop_tensors, tg_tensors_free)
DEFINE_CLEANUP(drop_bundle, tg_bundle_free)
DEFINE_CLEANUP(drop_instance, tg_instance_free)

static void *free_after_case(void (*drop)(void *), void *handle) {
    CHECK(handle);
    defer(drop, handle);
    return handle;
}

uint32_t language_override;

// Options that are too short, or that name a language, are passed on unchanged.
const tg_compile_options *override_language(const tg_compile_options *options) {
    if (!language_override ||
        (options && (options->struct_size < sizeof *options || options->language))) {
        return options;
    }
    // A case may pass a struct that is longer than this header's.
    const size_t size =
        options && options->struct_size <= 4096 ? options->struct_size : sizeof *options;
    tg_compile_options *copy = scratch(size);
    memcpy(copy, options ? options : &(tg_compile_options){.struct_size = sizeof *copy}, size);
    copy->language = language_override;
    return copy;
}

tg_buffer *own_buffer(tg_buffer *buffer) { return free_after_case(drop_buffer, buffer); }

tg_kernel *own_kernel(tg_kernel *kernel) { return free_after_case(drop_kernel, kernel); }

tg_binary *own_binary(tg_binary *binary) { return free_after_case(drop_binary, binary); }

tg_tensors *own_tensors(tg_tensors *tensors) { return free_after_case(drop_tensors, tensors); }

tg_bundle *own_bundle(tg_bundle *bundle) { return free_after_case(drop_bundle, bundle); }

tg_instance *new_instance(tg_bundle *bundle) {
    tg_instance *instance;
    CHECK_OK(tg_instance_create(bundle, &instance));
    return free_after_case(drop_instance, instance);
}

tg_device *open_device(const char *name) {
    tg_device *opened;
    CHECK_OK(tg_device_open(name, &opened));
    return free_after_case(drop_device, opened);
}

tg_queue *queue_of(tg_device *owner) {
    tg_queue *queue;
    CHECK_OK(tg_device_queue(owner, &queue));
    return queue;
}

tg_queue *new_queue(void) {
    tg_queue *queue;
    CHECK_OK(tg_queue_create(device, &queue));
    return free_after_case(drop_queue, queue);
}

tg_queue *new_recorder(void) {
    tg_queue *recorder;
    CHECK_OK(tg_graph_begin(device, &recorder));
    return free_after_case(drop_queue, recorder);
}

tg_graph *end_recording(tg_queue *recorder) {
    tg_graph *graph;
    CHECK_OK(tg_graph_end(recorder, &graph));
    return free_after_case(drop_graph, graph);
}

tg_buffer *new_parameter(tg_queue *recorder, uint32_t index, size_t size) {
    tg_buffer *parameter;
    CHECK_OK(tg_graph_buffer(recorder, index, size, &parameter));
    return own_buffer(parameter);
}

tg_signal *new_signal(void) {
    tg_signal *signal;
    CHECK_OK(tg_signal_create(&signal));
    return free_after_case(drop_signal, signal);
}

tg_timestamp *new_timestamp(tg_queue *queue) {
    tg_timestamp *timestamp;
    CHECK_OK(tg_queue_timestamp(queue, &timestamp));
    return free_after_case(drop_timestamp, timestamp);
}

tg_buffer *allocate_on(tg_device *owner, size_t size, uint32_t flags) {
    const tg_alloc_options options = {.struct_size = sizeof options, .flags = flags};
    tg_buffer *buffer;
    CHECK_OK(tg_alloc(owner, size, &options, &buffer));
    return own_buffer(buffer);
}

tg_buffer *zeros(size_t size) { return allocate_on(device, size, TG_MEM_ZERO); }

tg_buffer *upload(const void *bytes, size_t size) {
    tg_buffer *buffer = allocate_on(device, size, 0);
    CHECK_OK(tg_write(buffer, 0, bytes, size));
    return buffer;
}

tg_buffer *new_view(tg_buffer *base, size_t offset, size_t size) {
    tg_buffer *view;
    CHECK_OK(tg_view(base, offset, size, &view));
    return own_buffer(view);
}

tg_kernel *compile_on(tg_device *owner, const char *kernels, const char *entry) {
    tg_kernel *kernel;
    CHECK_OK(tg_compile(owner, source_in(dialect, kernels), entry, NULL, &kernel));
    return own_kernel(kernel);
}

tg_kernel *new_kernel(const char *entry) { return compile_on(device, arithmetic_kernels, entry); }

tg_binary *new_binary(const char *kernels) {
    const char *source = source_in(dialect, kernels);
    tg_binary *binary;
    CHECK_OK(tg_binary_compile(device, NULL, &source, 1, NULL, &binary));
    return own_binary(binary);
}

tg_buffer *wrap(void *memory, size_t size, uint32_t flags, atomic_int **releases) {
    *releases = scratch(sizeof **releases);
    const tg_wrap_options options = {sizeof options, flags, count_release, *releases};
    tg_buffer *buffer;
    CHECK_OK(tg_wrap(device, memory, size, &options, &buffer));
    return own_buffer(buffer);
}

unsigned char *random_bytes(size_t size, uint32_t seed) {
    uint64_t *words = scratch(size + sizeof *words);
    for (size_t i = 0; i <= size / sizeof *words; i++) {
        uint64_t mixed = (i + 1 + ((uint64_t)seed << 32)) * UINT64_C(0x9e3779b97f4a7c15);
        words[i] = mixed ^ mixed >> 32;
    }
    return (unsigned char *)words;
}

void *contents(tg_buffer *buffer, size_t size) {
    void *bytes = scratch(size);
    CHECK_OK(tg_read(buffer, 0, bytes, size));
    return bytes;
}

int32_t first_i32(tg_buffer *buffer) {
    int32_t value;
    CHECK_OK(tg_read(buffer, 0, &value, sizeof value));
    return value;
}

tg_buffer_info describe(tg_buffer *buffer) {
    tg_buffer_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_buffer_query(buffer, &info));
    return info;
}

tg_pool_info pool_state(void) {
    tg_pool_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_pool_query(device, &info));
    return info;
}

uint64_t value_of(tg_signal *signal) {
    uint64_t value;
    CHECK_OK(tg_signal_value(signal, &value));
    return value;
}

tg_status launch_with(tg_queue *queue, tg_kernel *kernel, tg_buffer *buffer, int32_t value) {
    return tg_launch(queue, kernel, NULL, ARGS(tg_arg_buffer(buffer), tg_arg_i32(value)));
}

static void drop_file(void *path) { delete_file(path); }

const char *new_file(const void *bytes, size_t size) {
    char *path = create_temporary_file();
    defer(drop_file, path);
    write_at(path, 0, bytes, size);
    return path;
}

tg_buffer *file_buffer(const char *path, size_t size) {
    return allocate_on(open_device(formatted("DISK:%s", path)), size, 0);
}

tg_signal *block_queue(tg_queue *queue) {
    tg_signal *blocker = new_signal();
    CHECK_OK(tg_queue_wait(queue, blocker, 1));
    return blocker;
}

void unblock(tg_signal *blocker) { CHECK_OK(tg_signal_set(blocker, 1)); }

struct gate {
    bool entered, opened;
};

// All gates share these, so that neither is destroyed while a worker uses it.
static pthread_mutex_t gate_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t gate_changed = PTHREAD_COND_INITIALIZER;

static void set_flag(bool *flag) {
    pthread_mutex_lock(&gate_lock);
    *flag = true;
    pthread_cond_broadcast(&gate_changed);
    pthread_mutex_unlock(&gate_lock);
}

static void wait_for_flag(const bool *flag) {
    pthread_mutex_lock(&gate_lock);
    while (!*flag) {
        pthread_cond_wait(&gate_changed, &gate_lock);
    }
    pthread_mutex_unlock(&gate_lock);
}

static tg_status wait_at_gate(void *user, tg_status status) {
    struct gate *gate = user;
    set_flag(&gate->entered);
    wait_for_flag(&gate->opened);
    return status;
}

void open_gate(struct gate *gate) { set_flag(&gate->opened); }

static void open_gate_on_cleanup(void *gate) { open_gate(gate); }

struct gate *keep_busy(tg_queue *queue) {
    struct gate *gate = scratch(sizeof *gate);
    // A failed case must not leave a worker blocked for the later cases.
    defer(open_gate_on_cleanup, gate);
    CHECK_OK(tg_queue_callback(queue, wait_at_gate, gate));
    wait_for_flag(&gate->entered);
    return gate;
}

static tg_status fail_with_io(void *user, tg_status status) {
    (void)user, (void)status;
    return TG_ERROR_IO;
}

void queue_failure(tg_queue *queue) { CHECK_OK(tg_queue_callback(queue, fail_with_io, NULL)); }

tg_status count_call(void *counter, tg_status status) {
    count_release(counter);
    return status;
}

void count_release(void *counter) { atomic_fetch_add((atomic_int *)counter, 1); }
