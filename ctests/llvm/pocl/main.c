// PoCL brings an LLVM of its own into the process. Both must compile, whichever comes first.
//
//     pocl CASE

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

#include "cases.h"
#include "check.h"

static cl_device_id pocl_device(void) {
    cl_platform_id platforms[16];
    cl_uint count;
    CHECK_EQ(clGetPlatformIDs(COUNT(platforms), platforms, &count), CL_SUCCESS);
    for (cl_uint i = 0; i < count && i < COUNT(platforms); i++) {
        char name[256];
        cl_device_id device;
        CHECK_EQ(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL),
                 CL_SUCCESS);
        if (strstr(name, "Portable Computing Language")) {
            CHECK_EQ(clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL),
                     CL_SUCCESS);
            return device;
        }
    }
    FAIL("PoCL is not among the platforms");
}

static void run_on_pocl(int value) {
    const char *source = formatted("kernel void answer(global int *out) { *out = %d; }", value);
    cl_device_id device = pocl_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK_EQ(clBuildProgram(program, 1, &device, NULL, NULL, NULL), CL_SUCCESS);
    cl_kernel kernel = clCreateKernel(program, "answer", NULL);
    int answer = 0;
    cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof answer, NULL, NULL);
    CHECK_EQ(clSetKernelArg(kernel, 0, sizeof out, &out), CL_SUCCESS);
    CHECK_EQ(clEnqueueTask(queue, kernel, 0, NULL, NULL), CL_SUCCESS);
    CHECK_EQ(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof answer, &answer, 0, NULL, NULL),
             CL_SUCCESS);
    CHECK_EQ(answer, value);
}

static void run_on_llvm(int value) {
    const char *source =
        formatted("define void @answer(ptr %%out) { store i32 %d, ptr %%out ret void }", value);
    tg_device *device;
    tg_kernel *kernel;
    tg_buffer *out;
    int answer = 0;
    CHECK_OK(tg_device_open("LLVM", &device));
    CHECK_OK(tg_compile(device, source, "answer", NULL, &kernel));
    CHECK_OK(tg_alloc(device, sizeof answer, NULL, &out));
    CHECK_OK(tg_launch(NULL, kernel, NULL, (tg_arg[]){tg_arg_buffer(out)}, 1));
    CHECK_OK(tg_read(out, 0, &answer, sizeof answer));
    CHECK_EQ(answer, value);
}

CASE(pocl_first, 0) {
    run_on_pocl(1);
    run_on_llvm(2);
}

CASE(llvm_first, 0) {
    run_on_llvm(3);
    run_on_pocl(4);
    run_on_llvm(5);
}

int main(int argc, char **argv) { return run_cases(NULL, argc > 1 ? argv[1] : NULL); }
