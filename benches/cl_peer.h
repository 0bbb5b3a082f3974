// Runs harness.h's tiny kernel on a peer OpenCL runtime, through direct OpenCL calls.
#ifndef CL_PEER_H
#define CL_PEER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

#include "timing.h"

static struct {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_kernel tiny;
    cl_mem buffers[3];
    unsigned expected;
} peer;

static inline cl_kernel peer_compile(const char *source, const char *entry) {
    cl_program program = clCreateProgramWithSource(peer.context, 1, &source, NULL, NULL);
    REQUIRE(clBuildProgram(program, 1, &peer.device, "", NULL, NULL) == CL_SUCCESS);
    return clCreateKernel(program, entry, NULL);
}

static inline void peer_open(void) {
    cl_platform_id platform;
    REQUIRE(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    REQUIRE(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &peer.device, NULL) == CL_SUCCESS);
    peer.context = clCreateContext(NULL, 1, &peer.device, NULL, NULL, NULL);
    peer.queue = clCreateCommandQueue(peer.context, peer.device, 0, NULL);
    peer.tiny = peer_compile("kernel void tiny(global uint *out, global const uint *a,"
                             "                 global const uint *b) { *out += *a + *b; }",
                             "tiny");
    for (unsigned i = 0; i < 3; i++)
        peer.buffers[i] =
            clCreateBuffer(peer.context, CL_MEM_COPY_HOST_PTR, 4, &(unsigned){i == 1}, NULL);
}

// Sets the arguments for every launch, because a libtgrt launch passes them every time too.
static inline void peer_stream(long count) {
    size_t one = 1;
    for (long i = 0; i < count; i++) {
        for (cl_uint arg = 0; arg < 3; arg++)
            clSetKernelArg(peer.tiny, arg, sizeof(cl_mem), &peer.buffers[arg]);
        REQUIRE(clEnqueueNDRangeKernel(peer.queue, peer.tiny, 1, NULL, &one, &one, 0, NULL, NULL) ==
                0);
    }
    peer.expected += (unsigned)count;
    REQUIRE(clFinish(peer.queue) == CL_SUCCESS);
}

static inline void peer_launch_and_sync(long count) {
    for (long i = 0; i < count; i++)
        peer_stream(1);
}

static inline void peer_verify(void) {
    unsigned runs;
    REQUIRE(clEnqueueReadBuffer(peer.queue, peer.buffers[0], CL_TRUE, 0, 4, &runs, 0, NULL, NULL) ==
            0);
    REQUIRE(runs == peer.expected);
}

#endif
