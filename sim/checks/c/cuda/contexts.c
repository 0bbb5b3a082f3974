// Devices, contexts, faults, leaks and settings.

#include "fixture.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

CASE(calls_need_initialisation_and_a_context) {
    CUdeviceptr address;
    CUcontext primary;
    REFUSED(cuMemAlloc_v2(&address, 4), CUDA_ERROR_NOT_INITIALIZED, "cuMemAlloc_v2");
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    REFUSED(cuMemAlloc_v2(&address, 4), CUDA_ERROR_INVALID_CONTEXT, "no current context");
}

CASE(the_devices_describe_themselves) {
    int value;
    char name[64];
    size_t size;
    OK(cuInit(0));
    OK(cuDeviceGetCount(&value));
    CHECK(value == 2);
    RETURNS(cuDeviceGet(&value, 2), CUDA_ERROR_INVALID_DEVICE);
    OK(cuDeviceGetName(name, sizeof name, 1));
    CHECK(strstr(name, "(simulated)"));
    OK(cuDeviceGetName(name, 3, 1));
    CHECK(strlen(name) == 2);
    OK(cuDeviceTotalMem_v2(&size, 0));
    CHECK(size == 8ull << 30);
    OK(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0));
    CHECK(value == 227 << 10);
}

static void *launch_with_no_context(void *unused) {
    REFUSED(launch(append, stream, cell_address, 1), CUDA_ERROR_INVALID_CONTEXT, "no current");
    return unused;
}

CASE(work_needs_its_own_context_current_on_its_own_thread) {
    start();
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, launch_with_no_context, NULL));
    CHECK(!pthread_join(thread, NULL));
    use_device(1);
    REFUSED(launch(append, stream, cell_address, 1), CUDA_ERROR_INVALID_CONTEXT, "is current");
    REFUSED(cuEventRecord(new_event(), stream), CUDA_ERROR_INVALID_CONTEXT, "is current");
    CUstream other = new_stream();
    CUevent event = new_event();
    OK(cuCtxSetCurrent(context));
    REFUSED(launch(append, other, cell_address, 1), CUDA_ERROR_INVALID_HANDLE, "different");
    REFUSED(cuEventRecord(event, stream), CUDA_ERROR_INVALID_HANDLE, "another context");
}

CASE(a_created_context_is_pushed_and_destroyed_with_its_objects) {
    start();
    CUcontext own, found;
    OK(cuCtxCreate_v2(&own, 0, 0));
    CUstream inside = new_stream();
    OK(cuStreamGetCtx(inside, &found));
    CHECK(found == own && own != context);
    OK(cuCtxDestroy_v2(own));
    OK(cuCtxGetCurrent(&found));
    CHECK(found == context);
    REFUSED(cuStreamSynchronize(inside), CUDA_ERROR_INVALID_HANDLE, "not a live stream");
    REFUSED(cuCtxSetCurrent(own), CUDA_ERROR_CONTEXT_IS_DESTROYED, "destroyed");
}

CASE(a_fault_sticks_to_its_context_until_the_last_release) {
    start();
    CUdeviceptr address = allocate(4);
    OK(launch(append, stream, address + 4, 1));
    OK(launch(append, stream, cell_address, 1));
    REPORTS(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS, "fault", "append");
    CHECK(*cell == 0);
    RETURNS(cuMemFree_v2(address), CUDA_ERROR_ILLEGAL_ADDRESS);
    RETURNS(cuMemAlloc_v2(&address, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
    use_device(1);
    allocate(4);
    OK(cuDevicePrimaryCtxRelease_v2(0));
    REFUSED(cuDevicePrimaryCtxRelease_v2(0), CUDA_ERROR_INVALID_CONTEXT, "not retained");
    use_device(0);
    allocate(4);
}

static void tidy_up(void) {
    OK(cuMemFreeHost(cell));
    OK(cuModuleUnload(module));
    OK(cuStreamDestroy_v2(stream));
}

static void tidy_up_at_exit(void) {
    atexit(tidy_up);
    start();
}

CASE(leaks_are_reported_after_exit_handlers) {
    OK(in_child(tidy_up_at_exit));
    REPORTS(in_child(start), 0, "leak", "4 bytes of pinned memory");
}

CASE(the_last_release_does_not_hide_leaks) {
    start();
    REPORTS(cuDevicePrimaryCtxRelease_v2(0), 0, "leak", "leak: module");
}

static void use_the_parents_driver(void) {
    RETURNS(cuStreamSynchronize(stream), CUDA_ERROR_NOT_INITIALIZED);
}

CASE(a_forked_child_has_no_driver) {
    start();
    OK(in_child(use_the_parents_driver));
}

CASE(any_status_can_be_injected_and_calls_are_counted) {
    setenv("TGRT_SIM_FAIL", "cuMemAlloc_v2:4242:2,cuGraphCreate:2", 1);
    start();
    CUdeviceptr address = allocate(4);
    RETURNS(cuMemAlloc_v2(&address, 4), 4242);
    allocate(4);
    CHECK(tgrt_sim_calls("cuMemAlloc_v2") == 3 && tgrt_sim_calls("cuMemFree_v2") == 0);
    CUgraph graph;
    for (int i = 0; i < 2; i++)
        RETURNS(cuGraphCreate(&graph, 0), CUDA_ERROR_OUT_OF_MEMORY);
    const char *name;
    OK(cuGetErrorName(CUDA_ERROR_NOT_READY, &name));
    CHECK(!strcmp(name, "CUDA_ERROR_NOT_READY"));
    RETURNS(cuGetErrorName(4242, &name), CUDA_ERROR_INVALID_VALUE);
    CHECK(name == NULL);
}

CASE(a_mistyped_setting_stops_the_process) {
    setenv("TGRT_SIM_FAIL", "cuInit", 1);
    REPORTS(WTERMSIG(in_child(start)), SIGABRT, "setting", "TGRT_SIM_FAIL");
}

CASE(the_null_driver_runs_nothing) {
    setenv("TGRT_SIM_NULL", "1", 1);
    start();
    CUcontext current;
    OK(cuCtxGetCurrent(&current));
    OK(launch(append, stream, cell_address, 1));
    OK(cuStreamSynchronize(stream));
    CHECK(current == context && *cell == 0);
}
