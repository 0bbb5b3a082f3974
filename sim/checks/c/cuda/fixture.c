// Sets up what fixture.h declares.

#include "fixture.h"

CUcontext context;
CUstream stream;
CUmodule module;
CUfunction append;
int *cell;
CUdeviceptr cell_address;

void start(void) {
    OK(cuInit(0));
    context = enter(0);
    stream = new_stream();
    OK(cuModuleLoadDataEx(&module, read_file("kernels.ptx"), 0, NULL, NULL));
    append = function("append");
    OK(cuMemHostAlloc((void **)&cell, sizeof *cell, CU_MEMHOSTALLOC_DEVICEMAP));
    OK(cuMemHostGetDevicePointer_v2(&cell_address, cell, 0));
    *cell = 0;
}

CUcontext enter(CUdevice device) {
    CUcontext primary;
    OK(cuDevicePrimaryCtxRetain(&primary, device));
    OK(cuCtxSetCurrent(primary));
    return primary;
}

CUstream new_stream(void) {
    CUstream made;
    OK(cuStreamCreate(&made, CU_STREAM_NON_BLOCKING));
    return made;
}

CUevent new_event(void) {
    CUevent made;
    OK(cuEventCreate(&made, 0));
    return made;
}

CUdeviceptr allocate(size_t size) {
    CUdeviceptr address;
    OK(cuMemAlloc_v2(&address, size));
    return address;
}

CUfunction function(const char *name) {
    CUfunction found;
    OK(cuModuleGetFunction(&found, module, name));
    return found;
}

CUresult launch(CUfunction kernel, CUstream in, CUdeviceptr address, int value) {
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, in, (void *[]){&address, &value}, NULL);
}

int read_int(CUdeviceptr address) {
    int value;
    OK(cuMemcpyDtoHAsync_v2(&value, address, sizeof value, stream));
    return value;
}
