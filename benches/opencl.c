// Compares the CL device with direct OpenCL calls on the same context, kernel and buffers.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

#include "harness.h"

enum { LARGE = 256 << 20 };

static tiny t;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem mems[3], large_mem;
static tg_buffer *large;
static char *source, *destination;

static void *native(uint64_t handle) { return (void *)(uintptr_t)handle; }

static cl_mem mem_of(tg_buffer *buffer) {
    tg_buffer_info info = {.struct_size = sizeof info};
    check(tg_buffer_query(buffer, &info));
    return native(info.native);
}

static void our_stream(long count) {
    tiny_launch(&t, NULL, count);
    check(tg_sync(t.device));
}

static void direct_stream(long count) {
    size_t one = 1;
    for (long i = 0; i < count; i++) {
        for (cl_uint arg = 0; arg < 3; arg++)
            clSetKernelArg(kernel, arg, sizeof(cl_mem), &mems[arg]);
        REQUIRE(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL) == 0);
    }
    REQUIRE(clFinish(queue) == CL_SUCCESS);
    t.expected += (unsigned)count;
}

static void our_sync(long count) {
    while (count--)
        our_stream(1);
}

static void direct_sync(long count) {
    while (count--)
        direct_stream(1);
}

static void our_write(long count) {
    while (count--)
        check(tg_write(large, 0, source, LARGE));
}

static void direct_write(long count) {
    while (count--)
        REQUIRE(!clEnqueueWriteBuffer(queue, large_mem, CL_TRUE, 0, LARGE, source, 0, NULL, NULL));
}

static void our_read(long count) {
    while (count--)
        check(tg_read(large, 0, destination, LARGE));
}

static void direct_read(long count) {
    while (count--)
        REQUIRE(!clEnqueueReadBuffer(queue, large_mem, CL_TRUE, 0, LARGE, destination, 0, 0, 0));
}

int main(void) {
    t = tiny_open("CL", "kernel void tiny(global uint *out, global const uint *a,"
                        "                 global const uint *b) { *out += *a + *b; }");
    tg_device_info device = {.struct_size = sizeof device};
    tg_kernel_info info = {.struct_size = sizeof info};
    check(tg_device_query(t.device, &device));
    check(tg_kernel_query(t.kernel, &info));
    queue = clCreateCommandQueue(native(device.native_context), native(device.native_device), 0, 0);
    kernel = native(info.native);
    for (int i = 0; i < 3; i++)
        mems[i] = mem_of(t.args[i].value.buffer);
    measure_pair("sync", our_sync, direct_sync, 1000);
    measure_pair("stream", our_stream, direct_stream, 20000);
    tiny_verify(&t);

    large = zeroed(t.device, LARGE);
    large_mem = mem_of(large);
    REQUIRE((source = malloc(LARGE)) && (destination = calloc(LARGE, 1)));
    memset(source, 7, LARGE);
    measure_pair("write", our_write, direct_write, 1);
    measure_pair("read", our_read, direct_read, 1);
    REQUIRE(memcmp(source, destination, LARGE) == 0);
    return 0;
}
