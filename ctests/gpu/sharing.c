// Sharing a GPU with an application that uses the driver itself: its context, streams and memory.

#include <stdio.h>

#include "dlpack.h"
#include "host.h"

enum { kDLCUDA = 2, kDLROCM = 10, PER_THREAD = 2 };
enum { GLOBAL_MODE = 0, PORTABLE_AND_MAPPED = 3 };

// Checks that the call succeeds and leaves the context `context_to_keep` current.
#define CHECK_KEEPS_CONTEXT(call) (CHECK_OK(call), CHECK_EQ(current_context(), context_to_keep))

static void check_memory_calls_keep(uint64_t context_to_keep, tg_device *opened_device) {
    const tg_alloc_options pinned = {sizeof pinned, TG_MEM_HOST}, zero = {sizeof zero, TG_MEM_ZERO};
    tg_buffer *buffers[4], *remote = allocate_on(open_device(second_name), 4, TG_MEM_ZERO);
    int32_t value = 1;
    CHECK_KEEPS_CONTEXT(tg_alloc(opened_device, 4, NULL, &buffers[0]));
    CHECK_KEEPS_CONTEXT(tg_alloc(opened_device, 4, &zero, &buffers[1]));
    CHECK_KEEPS_CONTEXT(tg_alloc(opened_device, 4, &pinned, &buffers[2]));
    CHECK_KEEPS_CONTEXT(tg_wrap(opened_device, scratch(4), 4, NULL, &buffers[3]));
    CHECK_KEEPS_CONTEXT(tg_write(buffers[0], 0, &value, 4));
    CHECK_KEEPS_CONTEXT(tg_fill(NULL, buffers[1], 0, 4, "x", 1));
    for (size_t i = 1; i < COUNT(buffers); i++) {
        CHECK_KEEPS_CONTEXT(tg_copy(NULL, buffers[i], 0, buffers[0], 0, 4));
    }
    CHECK_KEEPS_CONTEXT(tg_copy(NULL, buffers[0], 0, remote, 0, 4));
    CHECK_KEEPS_CONTEXT(tg_read(buffers[0], 0, &value, 4));
    for (size_t i = 0; i < COUNT(buffers); i++) {
        CHECK_KEEPS_CONTEXT(tg_free(buffers[i]));
    }
    CHECK_KEEPS_CONTEXT(tg_pool_trim(opened_device, 0));
    CHECK_STATUS(tg_alloc(opened_device, 64 * MIB, NULL, &buffers[0]), TG_OK);
    CHECK_STATUS(tg_alloc(opened_device, 64 * MIB, NULL, &buffers[1]), TG_ERROR_OUT_OF_MEMORY);
    CHECK_KEEPS_CONTEXT(tg_free(buffers[0]));
}

static void check_launches_keep(uint64_t context_to_keep, tg_device *opened_device,
                                tg_queue *queue) {
    tg_kernel *nothing;
    tg_queue *recorder;
    tg_graph *graph;
    CHECK_KEEPS_CONTEXT(tg_compile(opened_device, source_in(dialect, arithmetic_kernels), "nothing",
                                   NULL, &nothing));
    CHECK_KEEPS_CONTEXT(tg_launch(queue, nothing, NULL, NULL, 0));
    CHECK_KEEPS_CONTEXT(tg_graph_begin(opened_device, &recorder));
    CHECK_KEEPS_CONTEXT(tg_launch(recorder, nothing, NULL, NULL, 0));
    CHECK_KEEPS_CONTEXT(tg_launch(recorder, nothing, NULL, NULL, 0));
    CHECK_KEEPS_CONTEXT(tg_graph_end(recorder, &graph));
    CHECK_KEEPS_CONTEXT(tg_graph_launch(queue, graph, NULL, 0));
    CHECK_KEEPS_CONTEXT(tg_queue_sync(queue));
    CHECK_KEEPS_CONTEXT(tg_graph_free(graph));
    CHECK_KEEPS_CONTEXT(tg_kernel_free(nothing));
}

static void check_ordering_calls_keep(uint64_t context_to_keep, tg_device *opened_device,
                                      tg_queue *queue) {
    tg_signal *signal = new_signal();
    tg_timestamp *start, *end;
    int64_t elapsed;
    CHECK_KEEPS_CONTEXT(tg_queue_timestamp(queue, &start));
    CHECK_KEEPS_CONTEXT(tg_queue_signal(queue, signal, 1));
    CHECK_KEEPS_CONTEXT(tg_queue_wait(queue_of(opened_device), signal, 1));
    CHECK_KEEPS_CONTEXT(tg_queue_callback(queue, count_call, scratch(sizeof(atomic_int))));
    CHECK_KEEPS_CONTEXT(tg_queue_timestamp(queue, &end));
    CHECK_KEEPS_CONTEXT(tg_signal_wait(signal, 1, LONG_TIMEOUT));
    CHECK_KEEPS_CONTEXT(tg_timestamp_elapsed(start, end, LONG_TIMEOUT, &elapsed));
    CHECK_KEEPS_CONTEXT(tg_timestamp_free(start));
    CHECK_KEEPS_CONTEXT(tg_timestamp_free(end));
    CHECK_KEEPS_CONTEXT(tg_sync_timeout(opened_device, LONG_TIMEOUT));
    CHECK_KEEPS_CONTEXT(tg_sync(opened_device));
}

static void check_every_call_keeps(uint64_t context_to_keep) {
    const char *const *names;
    size_t count;
    tg_device *opened_device;
    tg_queue *queue;
    make_current(context_to_keep);
    CHECK_KEEPS_CONTEXT(tg_device_list(&names, &count));
    CHECK_KEEPS_CONTEXT(tg_device_open(device_name, &opened_device));
    CHECK_KEEPS_CONTEXT(tg_queue_create(opened_device, &queue));
    check_launches_keep(context_to_keep, opened_device, queue);
    check_ordering_calls_keep(context_to_keep, opened_device, queue);
    check_memory_calls_keep(context_to_keep, opened_device);
    CHECK_KEEPS_CONTEXT(tg_queue_free(queue));
    CHECK_KEEPS_CONTEXT(tg_device_close(opened_device));
    make_current(0);
}

CASE(a_thread_with_no_context_is_left_with_none, CUDA_ONLY) { check_every_call_keeps(0); }

CASE(the_primary_context_stays_current, 0) { check_every_call_keeps(context_of(device)); }

CASE(the_context_of_another_device_is_restored, 0) {
    check_every_call_keeps(context_of(open_device(second_name)));
}

CASE(a_context_that_the_host_created_is_restored, CUDA_ONLY) {
    int (*create)(uint64_t *, unsigned, int), (*destroy)(uint64_t);
    find_function(&create, "cuCtxCreate_v2", NULL);
    find_function(&destroy, "cuCtxDestroy_v2", NULL);
    uint64_t context;
    CHECK_EQ(create(&context, 0, 0), 0);
    check_every_call_keeps(context);
    CHECK_EQ(destroy(context), 0);
}

CASE(an_adopted_stream_is_in_order_with_the_hosts_work_and_is_not_destroyed, 0) {
    enter_context();
    void *stream = new_application_stream();
    tg_queue *adopted;
    CHECK_OK(tg_queue_adopt(device, (uintptr_t)stream, &adopted));
    tg_kernel *append = new_kernel("append_digit");
    tg_buffer *number = zeros(4);
    const uint64_t address = describe(number).device_address;
    CHECK_OK(tg_sync(device));
    for (int round = 1; round <= 50; round++) {
        CHECK_EQ(driver.fill(address, round, 1, stream), 0);
        CHECK_OK(launch_with(adopted, append, number, 7));
        CHECK_EQ(read_with_driver(address, stream), round * 10 + 7);
    }
    CHECK_OK(tg_queue_sync(adopted));
    CHECK_OK(tg_queue_free(adopted));
    CHECK_EQ(driver.sync_stream(stream), 0);
}

CASE(a_stream_of_another_context_is_refused, 0) {
    tg_device *second = open_device(second_name);
    enter_context();
    tg_queue *adopted;
    CHECK_REFUSED(tg_queue_adopt(second, (uintptr_t)new_application_stream(), &adopted),
                  "primary context");
}

CASE(the_per_thread_default_stream_is_refused, 0) {
    tg_queue *adopted;
    CHECK_REFUSED(tg_queue_adopt(device, PER_THREAD, &adopted), "per-thread");
}

static void end_capture(void *stream) {
    int (*end)(void *, void **), (*destroy)(void *);
    void *graph;
    find_function(&end, "cuStreamEndCapture", "hipStreamEndCapture");
    find_function(&destroy, "cuGraphDestroy", "hipGraphDestroy");
    CHECK_EQ(end(stream, &graph), 0);
    CHECK_EQ(destroy(graph), 0);
}

CASE(no_call_invalidates_the_hosts_stream_capture, 0) {
    int (*begin)(void *, unsigned), (*swap_mode)(unsigned *);
    find_function(&begin, "cuStreamBeginCapture_v2", "hipStreamBeginCapture");
    find_function(&swap_mode, "cuThreadExchangeStreamCaptureMode",
                  "hipThreadExchangeStreamCaptureMode");
    enter_context();
    void *stream = new_application_stream();
    CHECK_EQ(begin(stream, GLOBAL_MODE), 0);
    defer(end_capture, stream);
    check_every_call_keeps(context_of(device));
    make_current(context_of(device));
    unsigned mode = GLOBAL_MODE;
    CHECK_EQ(swap_mode(&mode), 0);
    CHECK_EQ(mode, GLOBAL_MODE);
}

CASE(hips_last_error_is_left_clear, HIP_ONLY) {
    int (*take_last_error)(void);
    find_function(&take_last_error, NULL, "hipGetLastError");
    take_last_error();
    check_every_call_keeps(context_of(device));
    CHECK_EQ(take_last_error(), 0);
}

static uint64_t unregistrations(void) {
    return call_count("cuMemHostUnregister", "hipHostUnregister");
}

CASE(memory_that_the_host_registered_stays_registered, 0) {
    int (*pin)(void *, size_t, unsigned), (*unpin)(void *);
    find_function(&pin, "cuMemHostRegister_v2", "hipHostRegister");
    find_function(&unpin, "cuMemHostUnregister", "hipHostUnregister");
    enter_context();
    int32_t *memory = scratch(KIB);
    atomic_int *releases;
    tg_buffer *refused;
    wait_for_idle_threads();
    const uint64_t before = unregistrations();
    CHECK_EQ(pin(memory, 64, PORTABLE_AND_MAPPED), 0);
    tg_buffer *first = wrap(memory, 32, 0, &releases), *second = wrap(memory + 4, 32, 0, &releases);
    CHECK_ERROR(tg_wrap(device, memory + 14, 64, NULL, &refused), TG_ERROR_UNSUPPORTED, "overlaps");
    CHECK_OK(tg_free(first));
    CHECK_OK(launch_with(NULL, new_kernel("store"), second, 7));
    CHECK_OK(tg_free(second));
    CHECK_OK(tg_sync(device));
    CHECK_EQ(memory[4], 7);
    CHECK_EQ(unregistrations(), before);
    CHECK_EQ(unpin(memory), 0);
}

static tg_device *late_device;
static tg_buffer *late_buffer;

// This runs after every exit handler, as the destructor of an application's static object may.
__attribute__((destructor)) static void free_late(void) {
    if (late_buffer) {
        printf("late read: %s\n", tg_status_name(tg_read(late_buffer, 0, &(char){0}, 1)));
        tg_free(late_buffer);
        tg_device_close(late_device);
    }
}

CASE(objects_are_used_after_the_exit_handlers, ALONE) {
    const tg_alloc_options unpooled = {sizeof unpooled, TG_MEM_UNPOOLED};
    CHECK_OK(tg_device_open(second_name, &late_device));
    CHECK_OK(tg_alloc(late_device, 4, &unpooled, &late_buffer));
}

CASE(an_adopted_pointer_is_used_in_place_and_is_not_freed, 0) {
    enter_context();
    const uint64_t address = new_application_allocation(KIB) + 256;
    atomic_int *releases = scratch(sizeof *releases);
    const tg_wrap_options options = {sizeof options, 0, count_release, releases};
    tg_buffer *adopted;
    CHECK_STATUS(tg_buffer_adopt(device, address, KIB, NULL, &adopted), TG_ERROR_INVALID_ARGUMENT);
    CHECK_REFUSED(tg_buffer_adopt(device, (uintptr_t)releases, 4, NULL, &adopted),
                  "not a device pointer");
    CHECK_OK(tg_buffer_adopt(device, address, KIB - 256, &options, &adopted));
    CHECK_OK(launch_with(NULL, new_kernel("store"), adopted, 7));
    CHECK_OK(tg_free(adopted));
    CHECK_OK(tg_sync(device));
    CHECK_OK(tg_pool_trim(device, 0));
    CHECK_EQ(*releases, 1);
    CHECK_EQ(read_with_driver(address, new_application_stream()), 7);
}

CASE(device_memory_is_exported_and_imported_in_place, 0) {
    tg_device *second = open_device(second_name);
    tg_buffer *base = allocate_on(second, KIB, TG_MEM_ZERO), *view = new_view(base, 256, 16), *back;
    ManagedTensor *tensor;
    CHECK_OK(tg_dlpack_export(view, TG_DTYPE_I32, (uint64_t[]){4}, 1, &tensor));
    const DLTensor *exported = &tensor->dl_tensor;
    CHECK_EQ(exported->device.device_type, is_cuda ? kDLCUDA : kDLROCM);
    CHECK_EQ(exported->device.device_id, 1);
    CHECK_EQ((uintptr_t)exported->data + exported->byte_offset,
             describe(base).device_address + 256);
    CHECK_STATUS(tg_dlpack_import(device, tensor, &back), TG_ERROR_UNSUPPORTED);
    CHECK_OK(tg_dlpack_import(second, tensor, &back));
    CHECK_EQ(describe(own_buffer(back)).size, 16);
    CHECK_OK(launch_with(NULL, compile_on(second, arithmetic_kernels, "store"), back, 7));
    CHECK_EQ(first_i32(view), 7);
}

static void count_deletion(ManagedTensor *tensor) { count_release(tensor->manager_ctx); }

CASE(a_tensor_of_the_hosts_is_deleted_after_its_last_use_on_the_gpu, 0) {
    enter_context();
    const uint64_t address = new_application_allocation(8);
    atomic_int *deletions = scratch(sizeof *deletions);
    ManagedTensor *tensor = scratch(sizeof *tensor);
    *tensor =
        (ManagedTensor){.version = {1, 0}, .manager_ctx = deletions, .deleter = count_deletion};
    tensor->dl_tensor = (DLTensor){.data = (void *)(uintptr_t)address,
                                   .device = {is_cuda ? kDLCUDA : kDLROCM, 0},
                                   .dtype = {0, 32, 1},
                                   .byte_offset = 4};
    tg_kernel *store = new_kernel("store");
    tg_buffer *imported;
    CHECK_OK(tg_dlpack_import(device, tensor, &imported));
    atomic_int *resume = stall(device, default_queue);
    CHECK_OK(launch_with(NULL, store, imported, 7));
    CHECK_OK(tg_free(imported));
    CHECK_EQ(*deletions, 0);
    *resume = 1;
    CHECK_OK(tg_sync(device));
    CHECK_EQ(*deletions, 1);
    CHECK_EQ(read_with_driver(address + 4, new_application_stream()), 7);
}
