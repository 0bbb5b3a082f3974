// The launch benchmarks, on PoCL through direct OpenCL calls.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

#include "timing.h"

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffers[3];
static unsigned expected;

static cl_device_id find_pocl(void) {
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

// The arguments are set each time, as a launch through libtgrt passes them each time.
static void launch(long count) {
    size_t one = 1;
    for (long i = 0; i < count; i++) {
        for (cl_uint arg = 0; arg < 3; arg++)
            clSetKernelArg(kernel, arg, sizeof(cl_mem), &buffers[arg]);
        REQUIRE(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL) == 0);
    }
    expected += (unsigned)count;
}

static void stream(long count) {
    launch(count);
    REQUIRE(clFinish(queue) == CL_SUCCESS);
}

static void launch_and_sync(long count) {
    for (long i = 0; i < count; i++)
        stream(1);
}

int main(void) {
    const char *source = "kernel void tiny(global uint *out, global const uint *a,"
                         "                 global const uint *b) { *out += *a + *b; }";
    cl_device_id device = find_pocl();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    REQUIRE(clBuildProgram(program, 1, &device, "", NULL, NULL) == CL_SUCCESS);
    kernel = clCreateKernel(program, "tiny", NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    for (unsigned i = 0; i < 3; i++)
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4, &(unsigned){i == 1}, NULL);

    measure("pocl_sync", launch_and_sync, 2000, 21);
    measure("pocl_stream", stream, 100000, 5);
    measure_after(10, "pocl_idle", launch_and_sync, 1, 101);

    unsigned runs;
    REQUIRE(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, 4, &runs, 0, NULL, NULL) == 0);
    REQUIRE(runs == expected);
    return 0;
}
