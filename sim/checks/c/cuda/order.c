// Streams, events and graphs: what is ordered, and what is not.

#include "fixture.h"

#include <sys/resource.h>
#include <unistd.h>

static long context_switches(void) {
    struct rusage usage;
    CHECK(!getrusage(RUSAGE_SELF, &usage));
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

CASE(queued_work_finishes_with_no_one_waiting) {
    unsetenv("TGRT_SIM_DELAY_US");
    start();
    OK(launch(append, stream, cell_address, 1));
    OK(cuStreamDestroy_v2(stream));
    while (*(volatile int *)cell != 1)
        usleep(1000);
    REFUSED(launch(append, stream, cell_address, 1), CUDA_ERROR_INVALID_HANDLE, "live stream");
    // An idle driver must not keep waking its threads.
    long before = context_switches();
    usleep(200000);
    CHECK(context_switches() - before < 20);
}

CASE(a_wait_runs_only_the_work_that_it_depends_on) {
    start();
    CUstream first = new_stream(), forgotten = new_stream();
    CUevent event = new_event();
    OK(launch(append, forgotten, cell_address, 9));
    OK(launch(append, first, cell_address, 1));
    OK(cuEventRecord(event, first));
    OK(cuStreamWaitEvent(stream, event, 0));
    OK(launch(append, first, cell_address, 3));
    OK(cuEventRecord(event, first));
    OK(launch(append, stream, cell_address, 2));
    OK(cuStreamSynchronize(stream));
    CHECK(*cell == 12);
    RETURNS(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    OK(cuEventSynchronize(event));
    CHECK(*cell == 123);
}

CASE(waiting_for_an_unrecorded_event_does_not_block) {
    start();
    CUstream later = new_stream();
    CUevent event = new_event();
    OK(cuEventQuery(event));
    OK(cuStreamWaitEvent(stream, event, 0));
    OK(launch(append, later, cell_address, 1));
    OK(cuEventRecord(event, later));
    OK(cuStreamSynchronize(stream));
    CHECK(*cell == 0);
}

CASE(the_legacy_stream_orders_only_blocking_streams) {
    start();
    CUstream blocking;
    OK(cuStreamCreate(&blocking, 0));
    OK(launch(append, stream, cell_address, 9));
    OK(launch(append, blocking, cell_address, 1));
    OK(launch(append, NULL, cell_address, 2));
    OK(launch(append, CU_STREAM_PER_THREAD, cell_address, 3));
    OK(cuStreamSynchronize(CU_STREAM_LEGACY));
    CHECK(*cell == 123);
}

CASE(a_long_kernel_does_not_stop_other_streams) {
    setenv("TGRT_SIM_DELAY_US", "0", 1);
    start();
    CUstream other = new_stream();
    OK(launch(function("spin"), stream, cell_address, 4));
    usleep(30000);
    OK(launch(append, other, cell_address, 4));
    OK(cuStreamSynchronize(stream));
    CHECK(*cell == 4);
}

CASE(submitting_to_a_full_stream_waits_for_room) {
    start();
    CUfunction count = function("count");
    for (int i = 0; i < 5000; i++)
        OK(launch(count, stream, cell_address, 1));
    // The counter starts at 40, so some of the launches have run and some are still queued.
    CHECK(*cell > 40 && *cell < 5040);
    CHECK(read_int(cell_address) == 5040);
}

CASE(timing_needs_two_finished_timed_events) {
    start();
    CUevent begin = new_event(), end = new_event(), untimed;
    float time;
    OK(cuEventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
    OK(cuEventRecord(begin, stream));
    OK(cuEventRecord(untimed, stream));
    OK(cuStreamSynchronize(stream));
    REFUSED(cuEventElapsedTime(&time, begin, end), CUDA_ERROR_INVALID_HANDLE, "never");
    REFUSED(cuEventElapsedTime(&time, begin, untimed), CUDA_ERROR_INVALID_HANDLE, "disabled");
    usleep(5000);
    OK(cuEventRecord(end, stream));
    RETURNS(cuEventElapsedTime(&time, begin, end), CUDA_ERROR_NOT_READY);
    OK(cuEventSynchronize(end));
    OK(cuEventElapsedTime(&time, begin, end));
    CHECK(time >= 5 && time < 4000);
}

static CUDA_KERNEL_NODE_PARAMS_v1 *append_node(int value) {
    static int digit;
    static void *params[] = {&cell_address, &digit};
    static CUDA_KERNEL_NODE_PARAMS_v1 node;
    digit = value;
    node = (CUDA_KERNEL_NODE_PARAMS_v1){append, 1, 1, 1, 1, 1, 1, 0, params, NULL};
    return &node;
}

CASE(graph_nodes_run_in_any_order_that_their_edges_allow) {
    start();
    CUgraph graph;
    CUgraphNode nodes[3];
    CUgraphExec executable;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddKernelNode(&nodes[0], graph, NULL, 0, append_node(1)));
    OK(cuGraphAddKernelNode(&nodes[1], graph, NULL, 0, append_node(2)));
    CUgraphNode twice[] = {nodes[0], nodes[0]};
    REFUSED(cuGraphAddKernelNode(&nodes[2], graph, twice, 2, append_node(3)), 1, "twice");
    OK(cuGraphAddKernelNode(&nodes[2], graph, nodes, 2, append_node(3)));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    int swapped = 0;
    for (int i = 0; i < 40; i++, *cell = 0) {
        OK(cuGraphLaunch(executable, stream));
        OK(cuStreamSynchronize(stream));
        CHECK(*cell == 123 || *cell == 213);
        swapped += *cell == 213;
    }
    CHECK(swapped > 0 && swapped < 40);
}

CASE(a_graph_update_changes_later_launches_and_needs_the_source_graph) {
    start();
    CUstream other = new_stream();
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, append_node(1)));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphLaunch(executable, other));
    OK(cuGraphExecKernelNodeSetParams(executable, node, append_node(2)));
    OK(cuGraphDestroy(graph));
    REFUSED(cuGraphExecKernelNodeSetParams(executable, node, append_node(3)), 1, "destroyed");
    OK(cuGraphLaunch(executable, stream));
    CHECK(read_int(cell_address) == 12);
    OK(cuModuleUnload(module));
    REFUSED(cuGraphLaunch(executable, stream), CUDA_ERROR_INVALID_HANDLE, "unloaded");
}
