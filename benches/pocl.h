// The tiny kernel of harness.h on PoCL, through direct OpenCL calls.
#ifndef POCL_H
#define POCL_H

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
} pocl;

static inline cl_device_id find_pocl(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    REQUIRE(clGetPlatformIDs(16, platforms, &count) == CL_SUCCESS);
    cl_device_id device = NULL;
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, "Portable Computing Language"))
            clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    }
    REQUIRE(device);
    return device;
}

static inline cl_kernel pocl_compile(const char *source, const char *entry) {
    cl_program program = clCreateProgramWithSource(pocl.context, 1, &source, NULL, NULL);
    REQUIRE(clBuildProgram(program, 1, &pocl.device, "", NULL, NULL) == CL_SUCCESS);
    return clCreateKernel(program, entry, NULL);
}

static inline void pocl_open(void) {
    pocl.device = find_pocl();
    pocl.context = clCreateContext(NULL, 1, &pocl.device, NULL, NULL, NULL);
    pocl.queue = clCreateCommandQueue(pocl.context, pocl.device, 0, NULL);
    pocl.tiny = pocl_compile("kernel void tiny(global uint *out, global const uint *a,"
                             "                 global const uint *b) { *out += *a + *b; }",
                             "tiny");
    for (unsigned i = 0; i < 3; i++)
        pocl.buffers[i] =
            clCreateBuffer(pocl.context, CL_MEM_COPY_HOST_PTR, 4, &(unsigned){i == 1}, NULL);
}

// The arguments are set each time, as a launch through libtgrt passes them each time.
static inline void pocl_stream(long count) {
    size_t one = 1;
    for (long i = 0; i < count; i++) {
        for (cl_uint arg = 0; arg < 3; arg++)
            clSetKernelArg(pocl.tiny, arg, sizeof(cl_mem), &pocl.buffers[arg]);
        REQUIRE(clEnqueueNDRangeKernel(pocl.queue, pocl.tiny, 1, NULL, &one, &one, 0, NULL, NULL) ==
                0);
    }
    pocl.expected += (unsigned)count;
    REQUIRE(clFinish(pocl.queue) == CL_SUCCESS);
}

static inline void pocl_launch_and_sync(long count) {
    for (long i = 0; i < count; i++)
        pocl_stream(1);
}

static inline void pocl_verify(void) {
    unsigned runs;
    REQUIRE(clEnqueueReadBuffer(pocl.queue, pocl.buffers[0], CL_TRUE, 0, 4, &runs, 0, NULL, NULL) ==
            0);
    REQUIRE(runs == pocl.expected);
}

#endif
