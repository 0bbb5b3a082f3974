#include "host.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "embed.h"

EMBED_TEXT(gpu_kernels, "kernels/gpu.cu");

struct driver driver;
static void *library;
static uint64_t (*count_calls)(const char *function);

void find_function(void *function, const char *cuda, const char *hip) {
    void *symbol = dlsym(library, is_cuda ? cuda : hip);
    CHECK(symbol);
    memcpy(function, &symbol, sizeof symbol);
}

void load_driver(void) {
    const char *path = getenv(is_cuda ? "TGRT_CUDA_LIB" : "TGRT_HIP_LIB");
    CHECK(path && (library = dlopen(path, RTLD_NOW)));
    find_function(&count_calls, "tgrt_sim_calls", "tgrt_sim_calls");
    find_function(&driver.allocate, "cuMemAlloc_v2", "hipMalloc");
    find_function(&driver.free, "cuMemFree_v2", "hipFree");
    find_function(&driver.fill, "cuMemsetD32Async", "hipMemsetD32Async");
    find_function(&driver.download, "cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync");
    find_function(&driver.create_stream, "cuStreamCreate", "hipStreamCreateWithFlags");
    find_function(&driver.destroy_stream, "cuStreamDestroy_v2", "hipStreamDestroy");
    find_function(&driver.sync_stream, "cuStreamSynchronize", "hipStreamSynchronize");
}

uint64_t call_count(const char *cuda, const char *hip) { return count_calls(is_cuda ? cuda : hip); }

uint64_t launch_calls(void) { return call_count("cuLaunchKernel", "hipModuleLaunchKernel"); }

void await_call(const char *cuda, const char *hip, uint64_t before) {
    while (call_count(cuda, hip) <= before) {
        usleep(200);
    }
}

uint64_t current_context(void) {
    // HIP writes only the low half.
    uint64_t context = 0;
    int (*get)(void *);
    find_function(&get, "cuCtxGetCurrent", "hipGetDevice");
    CHECK_EQ(get(&context), 0);
    return context;
}

void make_current(uint64_t context) {
    int (*set_context)(uint64_t), (*set_device)(int);
    find_function(is_cuda ? (void *)&set_context : (void *)&set_device, "cuCtxSetCurrent",
                  "hipSetDevice");
    CHECK_EQ(is_cuda ? set_context(context) : set_device((int)context), 0);
}

uint64_t context_of(tg_device *owner) {
    tg_device_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_device_query(owner, &info));
    return info.native_context;
}

static void leave_context(void *unused) {
    (void)unused;
    make_current(0);
}

void enter_context(void) {
    make_current(context_of(device));
    defer(leave_context, NULL);
}

static void end_stall(void *flag) { *(atomic_int *)flag = 1; }

atomic_int *stall(tg_device *owner, tg_queue *queue) {
    tg_buffer *flag = allocate_on(owner, sizeof(atomic_int), TG_MEM_HOST | TG_MEM_ZERO);
    tg_kernel *spin = compile_on(owner, gpu_kernels, "spin_until_set");
    // A case that fails must still let its queue drain.
    defer(end_stall, describe(flag).host_pointer);
    CHECK_OK(tg_launch(queue, spin, NULL, ARGS(tg_arg_buffer(flag))));
    return describe(flag).host_pointer;
}

// The stand-in reports a double free, so these cleanups fail if libtgrt has freed the application's
// object.
static void destroy_stream(void *stream) { CHECK_EQ(driver.destroy_stream(stream), 0); }

static void free_memory(void *address) { CHECK_EQ(driver.free((uintptr_t)address), 0); }

void *new_application_stream(void) {
    enum { NON_BLOCKING = 1 };
    void *stream;
    CHECK_EQ(driver.create_stream(&stream, NON_BLOCKING), 0);
    defer(destroy_stream, stream);
    return stream;
}

uint64_t new_application_allocation(size_t size) {
    uint64_t address;
    CHECK_EQ(driver.allocate(&address, size), 0);
    defer(free_memory, (void *)(uintptr_t)address);
    return address;
}

int32_t read_with_driver(uint64_t address, void *stream) {
    int32_t value;
    CHECK_EQ(driver.download(&value, address, sizeof value, stream), 0);
    CHECK_EQ(driver.sync_stream(stream), 0);
    return value;
}
