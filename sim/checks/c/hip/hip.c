// Where HIP differs from CUDA. The machine behind both is tested through CUDA.
//
// A twin is a copy of a kernel's source, embedded in its code object. The stand-in compiles the
// twin to PTX and runs that, because it cannot run AMD machine code.

#include "cases.h"

#include <hip/hip_runtime_api.h>

static hipStream_t stream;
static int *buffer;
static struct {
    char scale;
    int *out;
    int value;
} packed;
static size_t packed_size = sizeof packed;
static void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                        &packed_size, HIP_LAUNCH_PARAM_END};

static hipFunction_t load(const char *path) {
    hipModule_t module;
    hipFunction_t store;
    OK(hipModuleLoadDataEx(&module, read_file(path), 0, NULL, NULL));
    OK(hipModuleGetFunction(&store, module, "store"));
    return store;
}

static void start(void) {
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    OK(hipMalloc((void **)&buffer, 8));
    packed.scale = 3;
    packed.out = buffer;
    packed.value = 7;
}

static hipError_t launch(hipFunction_t kernel, unsigned groups, unsigned threads) {
    return hipModuleLaunchKernel(kernel, groups, 1, 1, threads, 1, 1, 0, stream, NULL, extra);
}

static int stored(void) {
    int value;
    OK(hipMemcpyDtoHAsync(&value, buffer + 1, sizeof value, stream));
    return value;
}

CASE(the_devices_describe_themselves_with_no_initialisation) {
    hipDeviceProp_t properties;
    int value;
    OK(hipGetDeviceProperties(&properties, 1));
    CHECK(!strcmp(properties.gcnArchName, "gfx1100") && strstr(properties.name, "(simulated)"));
    OK(hipDeviceGetAttribute(&value, hipDeviceAttributeMaxSharedMemoryPerBlock, 0));
    CHECK(value == 64 << 10);
    RETURNS(hipSetDevice(2), hipErrorInvalidDevice);
    OK(hipSetDevice(1));
    OK(hipGetDevice(&value));
    CHECK(value == 1);
    CHECK(!strcmp(hipGetErrorName(hipErrorNotReady), "hipErrorNotReady"));
    CHECK(!strcmp(hipGetErrorName(4242), "hipErrorUnknown"));
}

CASE(a_twin_gives_a_kernel_its_effect) {
    start();
    OK(launch(load("twinned.co"), 1, 1));
    CHECK(stored() == 21);
    packed.value = 5;
    OK(launch(load("bundle.co"), 1, 1));
    CHECK(stored() == 15);
}

static void run_a_twin(void) {
    a_twin_gives_a_kernel_its_effect();
    _Exit(0);
}

CASE(processes_share_compiled_twins) {
    setenv("TGRT_SIM_CACHE", "cache", 1);
    OK(in_child(run_a_twin));
    setenv("PATH", "", 1);
    a_twin_gives_a_kernel_its_effect();
}

CASE(a_kernel_needs_a_matching_twin_and_the_right_target) {
    start();
    REFUSED(launch(load("single.co"), 1, 1), hipErrorNotSupported, "no twin");
    REFUSED(launch(load("broken.co"), 1, 1), hipErrorNotSupported, "nonsense");
    REFUSED(launch(load("mismatched.co"), 1, 1), hipErrorNotSupported, "[1, 8, 8] in the twin");
    hipModule_t module;
    RETURNS(hipModuleLoadDataEx(&module, read_file("gfx90a.co"), 0, NULL, NULL),
            hipErrorNoBinaryForGpu);
    RETURNS(hipModuleLoadDataEx(&module, "text", 0, NULL, NULL), hipErrorInvalidImage);
}

CASE(launches_are_checked_against_the_metadata) {
    start();
    hipFunction_t store = load("twinned.co");
    const hipError_t invalid = hipErrorInvalidValue;
    REFUSED(launch(store, 1, 65), hipErrorLaunchFailure, "limit is 64");
    REFUSED(launch(store, 1 << 26, 64), hipErrorInvalidConfiguration, "2^32");
    packed_size = 19;
    REFUSED(launch(store, 1, 1), invalid, "takes 20");
    packed_size = 20;
    packed.out = &packed.value;
    REFUSED(launch(store, 1, 1), invalid, "argument 1");
    packed.out = buffer;
    extra[4] = NULL;
    REFUSED(launch(store, 1, 1), invalid, "extra[4]");
    extra[4] = HIP_LAUNCH_PARAM_END;
    OK(hipSetDevice(1));
    REFUSED(launch(store, 1, 1), hipErrorInvalidContext, "is current");
    OK(hipSetDevice(0));
    packed.out = NULL;
    OK(launch(store, 1, 1));
    REPORTS(hipStreamSynchronize(stream), hipErrorIllegalAddress, "fault", "store");
}

CASE(a_graph_takes_module_functions) {
    start();
    hipGraph_t graph;
    hipGraphNode_t node;
    hipGraphExec_t executable;
    hipKernelNodeParams params = {
        .func = load("twinned.co"), .gridDim = {100, 1, 1}, .blockDim = {2, 1, 1}, .extra = extra};
    OK(hipGraphCreate(&graph, 0));
    OK(hipGraphAddKernelNode(&node, graph, NULL, 0, &params));
    OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    packed.value = 2;
    OK(hipGraphLaunch(executable, stream));
    CHECK(stored() == 21);
    OK(hipGraphExecKernelNodeSetParams(executable, node, &params));
    OK(hipGraphLaunch(executable, stream));
    CHECK(stored() == 6 && tgrt_sim_calls("hipGraphLaunch") == 2);
    OK(hipFree(buffer));
    REFUSED(hipGraphLaunch(executable, stream), hipErrorInvalidValue, "not a live pointer");
    OK(hipMalloc((void **)&packed.out, 8));
    OK(hipGraphExecKernelNodeSetParams(executable, node, &params));
    OK(hipGraphLaunch(executable, stream));
    REFUSED(hipGraphExecDestroy(executable), hipSuccess, "queued");
}

CASE(memory_calls_take_null_and_any_current_device) {
    start();
    void *far = &far, *pinned;
    OK(hipMalloc(&far, 0));
    CHECK(far == NULL);
    OK(hipFree(NULL));
    OK(hipHostMalloc(&pinned, 4, 0));
    REFUSED(hipFree(pinned), hipErrorInvalidDevicePointer, "not a live allocation");
    OK(hipSetDevice(1));
    OK(hipMalloc(&far, 4));
    OK(hipMemsetD32Async(far, 9, 1, NULL));
    OK(hipStreamSynchronize(NULL));
    OK(hipMemcpyPeerAsync(buffer + 1, 0, far, 1, 4, stream));
    CHECK(stored() == 9);
    OK(hipFree(buffer));
}

CASE(a_pending_event_may_not_be_recorded_again) {
    start();
    hipEvent_t event;
    OK(hipEventCreateWithFlags(&event, hipEventDisableTiming));
    OK(hipEventRecord(event, stream));
    REFUSED(hipEventRecord(event, stream), hipSuccess, "pending");
    OK(hipEventSynchronize(event));
    OK(hipEventRecord(event, stream));
}

CASE(an_event_needs_the_stream_where_it_was_recorded) {
    start();
    hipEvent_t event;
    OK(hipEventCreateWithFlags(&event, hipEventDisableTiming));
    OK(hipEventRecord(event, stream));
    OK(hipStreamDestroy(stream));
    REFUSED(hipEventSynchronize(event), hipSuccess, "freed memory");
}

CASE(a_range_may_not_be_registered_twice_and_the_error_stays) {
    static char host[64];
    OK(hipHostRegister(host, 32, 0));
    REFUSED(hipHostRegister(host + 16, 32, 0), hipErrorHostMemoryAlreadyRegistered, "overlap");
    OK(hipHostUnregister(host));
    RETURNS(hipGetLastError(), hipErrorHostMemoryAlreadyRegistered);
    OK(hipGetLastError());
}

CASE(a_capture_forbids_allocating_unless_the_thread_is_relaxed) {
    start();
    void *more;
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    REFUSED(hipMalloc(&more, 4), hipErrorStreamCaptureUnsupported, "captured");
    OK(hipThreadExchangeStreamCaptureMode(&mode));
    CHECK(mode == hipStreamCaptureModeGlobal);
    OK(hipMalloc(&more, 4));
}
