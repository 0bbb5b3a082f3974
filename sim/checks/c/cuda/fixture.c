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
    context = use_device(0);
    stream = new_stream();
    OK(cuModuleLoadDataEx(&module, read_file("kernels.ptx"), 0, NULL, NULL));
    append = function("append");
    OK(cuMemHostAlloc((void **)&cell, sizeof *cell, CU_MEMHOSTALLOC_DEVICEMAP));
    OK(cuMemHostGetDevicePointer_v2(&cell_address, cell, 0));
    *cell = 0;
}

CUcontext use_device(CUdevice device) {
    CUcontext primary;
    OK(cuDevicePrimaryCtxRetain(&primary, device));
    OK(cuCtxSetCurrent(primary));
    return primary;
}

CUstream new_stream(void) {
    CUstream handle;
    OK(cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING));
    return handle;
}

CUevent new_event(void) {
    CUevent handle;
    OK(cuEventCreate(&handle, 0));
    return handle;
}

CUdeviceptr allocate(size_t size) {
    CUdeviceptr address;
    OK(cuMemAlloc_v2(&address, size));
    return address;
}

CUfunction function(const char *name) {
    CUfunction handle;
    OK(cuModuleGetFunction(&handle, module, name));
    return handle;
}

CUresult launch(CUfunction kernel, CUstream target_stream, CUdeviceptr address, int value) {
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, target_stream, (void *[]){&address, &value},
                          NULL);
}

int read_int(CUdeviceptr address) {
    int value;
    OK(cuMemcpyDtoHAsync_v2(&value, address, sizeof value, stream));
    return value;
}
