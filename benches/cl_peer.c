// Runs the launch benchmarks on the OpenCL runtime that OCL_ICD_VENDORS selects.
//
// `cl_peer describe` instead prints the runtime's version and thread count, and computes for half a
// second so that vector_width.c can sample it.
#include "cl_peer.h"

static const char POLYNOMIAL[] = "#define STEP(y) ((y) * x + 0.25f)\n"
                                 "#define FOUR(y) STEP(STEP(STEP(STEP(y))))\n"
                                 "kernel void polynomial(global float *values) {\n"
                                 "    float x = values[get_global_id(0)] * 0.125f;\n"
                                 "    values[get_global_id(0)] = FOUR(FOUR(FOUR(FOUR(x))));\n"
                                 "}\n";

static void describe(void) {
    static float values[1 << 18];
    size_t items = sizeof values / sizeof *values, local = 256;
    char version[256];
    cl_uint threads;
    REQUIRE(!clGetDeviceInfo(peer.device, CL_DRIVER_VERSION, sizeof version, version, NULL));
    REQUIRE(
        !clGetDeviceInfo(peer.device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof threads, &threads, NULL));
    printf("%s %u\n", version, threads);
    cl_kernel kernel = peer_compile(POLYNOMIAL, "polynomial");
    cl_mem mem = clCreateBuffer(peer.context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    clSetKernelArg(kernel, 0, sizeof mem, &mem);
    // The first launch may compile, so the half second starts after it.
    for (clock_t end = 0; !end || clock() < end; end = end ? end : clock() + CLOCKS_PER_SEC / 2) {
        REQUIRE(
            !clEnqueueNDRangeKernel(peer.queue, kernel, 1, NULL, &items, &local, 0, NULL, NULL));
        REQUIRE(clFinish(peer.queue) == CL_SUCCESS);
    }
}

int main(int argc, char **argv) {
    peer_open();
    if (argc == 2 && !strcmp(argv[1], "describe")) {
        describe();
        return 0;
    }
    measure("sync", peer_launch_and_sync, 2000, 21);
    measure("stream", peer_stream, 100000, 5);
    measure_after(10, "idle", peer_launch_and_sync, 1, 101);
    peer_verify();
    return 0;
}
