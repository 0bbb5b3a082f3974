// The driver calls that signals and graphs make, and the effects of a device fault.

#include <sys/sysinfo.h>
#include <unistd.h>

#include "host.h"

// Checks that a wait for a signal becomes a stream wait in the driver. The producer is stalled, so
// if libtgrt waited on the CPU, the consumer's kernel would not reach the driver.
static void check_waits_on_the_gpu(tg_device *consumer, tg_queue *queue) {
    tg_buffer *sent = allocate_on(device, 4, TG_MEM_HOST | TG_MEM_ZERO), *received = sent;
    if (consumer != device) {
        CHECK_OK(tg_map(consumer, sent, NULL, &received));
        own_buffer(received);
    }
    tg_kernel *store = new_kernel("store"),
              *move = compile_on(consumer, arithmetic_kernels, "move");
    tg_buffer *out = allocate_on(consumer, 4, TG_MEM_ZERO);
    tg_signal *ready = new_signal();
    atomic_int *resume = stall(device, default_queue);
    const uint64_t waits = call_count("cuStreamWaitEvent", "hipStreamWaitEvent"),
                   before = launch_calls();
    CHECK_OK(launch_with(default_queue, store, sent, 7));
    CHECK_OK(tg_queue_signal(default_queue, ready, 1));
    CHECK_OK(tg_queue_wait(queue, ready, 1));
    CHECK_OK(tg_launch(queue, move, NULL, ARGS(tg_arg_buffer(out), tg_arg_buffer(received))));
    CHECK_EQ(call_count("cuStreamWaitEvent", "hipStreamWaitEvent") - waits, 1);
    CHECK_EQ(launch_calls() - before, 2);
    CHECK_STATUS(tg_queue_sync_timeout(queue, 10 * SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    CHECK_EQ(value_of(ready), 0);
    *resume = 1;
    CHECK_OK(tg_queue_sync(queue));
    CHECK_EQ(first_i32(out), 7);
}

CASE(a_wait_between_two_queues_is_done_by_the_driver, 0) {
    check_waits_on_the_gpu(device, new_queue());
}

CASE(a_wait_between_two_gpus_is_done_by_the_driver, 0) {
    tg_device *second = open_device(second_name);
    check_waits_on_the_gpu(second, queue_of(second));
}

CASE(a_signal_that_a_worker_waits_for_is_passed_on_without_blocking, 0) {
    tg_queue *producer = new_queue();
    tg_signal *stalled = new_signal(), *ready = new_signal();
    atomic_int *resume = stall(device, default_queue);
    const uint64_t waits = call_count("cuEventSynchronize", "hipEventSynchronize");
    CHECK_OK(tg_queue_signal(default_queue, stalled, 1));
    CHECK_OK(tg_queue_wait(producer, stalled, 1));
    CHECK_OK(tg_queue_signal(producer, ready, 1));
    await_call("cuEventSynchronize", "hipEventSynchronize", waits);
    CHECK_STATUS(tg_signal_wait(ready, 1, 10 * SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    CHECK_OK(tg_queue_wait(new_queue(), stalled, 1));
    CHECK_OK(tg_queue_wait(new_queue(), ready, 1));
    *resume = 1;
    CHECK_OK(tg_signal_wait(ready, 1, LONG_TIMEOUT));
}

CASE(closed_queues_leave_no_threads_behind, 0) {
    enum { QUEUES = 100, STAND_IN_THREADS = 4 };
    tg_kernel *store = new_kernel("store");
    tg_buffer *out = zeros(4 * QUEUES);
    CHECK_OK(tg_sync(device));
    const int max_threads = count_entries("/proc/self/task") + STAND_IN_THREADS + get_nprocs();
    for (int i = 0; i < QUEUES; i++) {
        tg_queue *queue;
        CHECK_OK(tg_queue_create(device, &queue));
        CHECK_OK(launch_with(queue, store, new_view(out, 4 * i, 4), i));
        CHECK_OK(tg_queue_free(queue));
    }
    CHECK_OK(tg_sync(device));
    // If the threads never exit, the watchdog fails the case.
    while (count_entries("/proc/self/task") > max_threads) {
        usleep(1000);
    }
}

CASE(timestamps_outlive_their_queue, 0) {
    tg_queue *queue = new_queue();
    tg_timestamp *start = new_timestamp(queue), *end = new_timestamp(queue);
    int64_t elapsed;
    CHECK_OK(tg_queue_sync(queue));
    CHECK_OK(tg_queue_free(queue));
    wait_for_idle_threads();
    CHECK_OK(tg_timestamp_elapsed(start, end, LONG_TIMEOUT, &elapsed));
    CHECK(elapsed >= 0);
}

// Appends parameter 0, then 5, then parameter 1.
static tg_graph *three_digits(tg_buffer *number) {
    tg_kernel *append = new_kernel("append_digit");
    tg_queue *recorder = new_recorder();
    const tg_arg digits[] = {tg_arg_param(0), tg_arg_i32(5), tg_arg_param(1)};
    for (size_t i = 0; i < COUNT(digits); i++) {
        CHECK_OK(tg_launch(recorder, append, NULL, ARGS(tg_arg_buffer(number), digits[i])));
    }
    return end_recording(recorder);
}

static void replay(tg_graph *graph, int32_t first, int32_t last) {
    CHECK_OK(tg_graph_launch(NULL, graph, ARGS(tg_arg_i32(first), tg_arg_i32(last))));
}

static uint64_t graph_launches(void) { return call_count("cuGraphLaunch", "hipGraphLaunch"); }

static uint64_t node_updates(void) {
    return call_count("cuGraphExecKernelNodeSetParams", "hipGraphExecKernelNodeSetParams");
}

CASE(a_replay_is_one_driver_call_and_an_update_of_each_changed_node, 0) {
    tg_buffer *number = zeros(4);
    tg_graph *graph = three_digits(number);
    const uint64_t launches = launch_calls();
    const struct {
        int32_t first, last, updates;
    } replays[] = {{1, 2, 0}, {1, 2, 0}, {3, 2, 1}, {3, 4, 1}, {1, 2, 2}};
    for (size_t i = 0; i < COUNT(replays); i++) {
        const uint64_t graphs = graph_launches(), updates = node_updates();
        CHECK_OK(tg_fill(NULL, number, 0, 4, "", 1));
        replay(graph, replays[i].first, replays[i].last);
        CHECK_EQ(first_i32(number), replays[i].first * 100 + 50 + replays[i].last);
        CHECK_EQ(graph_launches() - graphs, 1);
        CHECK_EQ(node_updates() - updates, replays[i].updates);
    }
    CHECK_EQ(launch_calls(), launches);
}

CASE(an_update_does_not_change_replays_in_flight, 0) {
    tg_buffer *number = zeros(4);
    tg_graph *graph = three_digits(number);
    atomic_int *resume = stall(device, default_queue);
    replay(graph, 1, 2);
    replay(graph, 3, 4);
    replay(graph, 6, 7);
    *resume = 1;
    CHECK_EQ(first_i32(number), 152354657);
}

// The stand-in runs out of memory after 4,096 updates of one executable graph.
CASE(updates_do_not_use_up_the_devices_memory, HIP_ONLY) {
    tg_buffer *number = zeros(4);
    tg_graph *graph = three_digits(number);
    const uint64_t launches = launch_calls();
    for (int32_t i = 0; i < 2100; i++) {
        replay(graph, i % 2, i % 2);
    }
    CHECK_OK(tg_fill(NULL, number, 0, 4, "", 1));
    replay(graph, 3, 4);
    CHECK_EQ(first_i32(number), 354);
    CHECK_EQ(launch_calls(), launches);
}

CASE(a_graph_too_long_for_hips_recursion_is_replayed_launch_by_launch, HIP_ONLY) {
    tg_kernel *nothing = new_kernel("nothing");
    tg_queue *recorder = new_recorder();
    for (int i = 0; i < 4097; i++) {
        CHECK_OK(tg_launch(recorder, nothing, NULL, NULL, 0));
    }
    const uint64_t launches = launch_calls(), nodes = call_count(NULL, "hipGraphAddKernelNode");
    CHECK_OK(tg_graph_launch(NULL, end_recording(recorder), NULL, 0));
    CHECK_OK(tg_sync(device));
    CHECK_EQ(launch_calls() - launches, 4097);
    CHECK_EQ(call_count(NULL, "hipGraphAddKernelNode"), nodes);
}

CASE(a_replay_does_not_wait_for_one_on_another_queue, 0) {
    tg_buffer *number = zeros(4);
    tg_graph *graph = three_digits(number);
    tg_queue *other = new_queue();
    CHECK_OK(tg_sync(device));
    atomic_int *resume = stall(device, default_queue);
    replay(graph, 1, 2);
    CHECK_OK(tg_graph_launch(other, graph, ARGS(tg_arg_i32(3), tg_arg_i32(4))));
    CHECK_OK(tg_queue_sync_timeout(other, LONG_TIMEOUT));
    *resume = 1;
    CHECK_EQ(first_i32(number), 354152);
}

CASE(an_axis_of_2_to_the_32_work_items_is_refused_in_a_launch_and_in_a_replay, HIP_ONLY) {
    tg_kernel *nothing = new_kernel("nothing");
    tg_grid grid = tg_grid_1d(1 << 26, 64);
    CHECK_REFUSED(tg_launch(NULL, nothing, &grid, NULL, 0), "4294967296 work-items");
    tg_queue *recorder = new_recorder();
    grid.groups[0] = 0, grid.flags = TG_GRID_PARAM_GROUPS_X;
    CHECK_OK(tg_launch(recorder, nothing, NULL, NULL, 0));
    CHECK_OK(tg_launch(recorder, nothing, &grid, NULL, 0));
    tg_graph *graph = end_recording(recorder);
    CHECK_OK(tg_graph_launch(NULL, graph, ARGS(tg_arg_i32(1))));
    CHECK_OK(tg_sync(device));
    CHECK_REFUSED(tg_graph_launch(NULL, graph, ARGS(tg_arg_i32(1 << 26))), "4294967296 work-items");
}

CASE(without_driver_graphs_a_replay_is_launch_by_launch, ALONE) {
    tg_buffer *number = zeros(4);
    tg_graph *graph = three_digits(number);
    replay(graph, 1, 2);
    replay(graph, 3, 4);
    CHECK_EQ(first_i32(number), 152354);
    CHECK_EQ(launch_calls(), 6);
    CHECK_EQ(graph_launches(), 0);
}

CASE(a_fault_is_permanent_and_affects_all_of_one_device, ALONE) {
    tg_device *second = open_device(second_name);
    tg_queue *faulting = new_queue(), *busy = new_queue();
    tg_kernel *store = new_kernel("store");
    tg_buffer *out = zeros(4);
    CHECK_OK(launch_with(busy, store, out, 1));
    CHECK_OK(launch_with(faulting, store, NULL, 1));
    CHECK_ERROR(tg_queue_sync(faulting), TG_ERROR_DEVICE_FAULT, "illegal");
    tg_queue *const queues[] = {faulting, busy, default_queue};
    for (size_t i = 0; i < COUNT(queues); i++) {
        const tg_status launched = launch_with(queues[i], store, out, 2);
        CHECK(launched == TG_OK || launched == TG_ERROR_DEVICE_FAULT);
        CHECK_STATUS(tg_queue_sync(queues[i]), TG_ERROR_DEVICE_FAULT);
        CHECK_STATUS(tg_queue_reset(queues[i]), TG_ERROR_DEVICE_FAULT);
        CHECK_STATUS(tg_queue_sync(queues[i]), TG_ERROR_DEVICE_FAULT);
    }
    CHECK_STATUS(tg_sync(device), TG_ERROR_DEVICE_FAULT);
    CHECK_STATUS(tg_read(out, 0, scratch(4), 4), TG_ERROR_DEVICE_FAULT);

    tg_buffer *elsewhere = allocate_on(second, 4, 0);
    CHECK_OK(launch_with(NULL, compile_on(second, arithmetic_kernels, "store"), elsewhere, 7));
    CHECK_EQ(first_i32(elsewhere), 7);
}
