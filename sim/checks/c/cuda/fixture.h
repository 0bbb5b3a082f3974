// The shared set-up of the CUDA cases.

#ifndef FIXTURE_H
#define FIXTURE_H

#include "cases.h"

// With this, cuda.h declares each versioned symbol under its own name.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

// The first device's primary context, which is current, and objects created in it.
extern CUcontext context;
extern CUstream stream;
extern CUmodule module;
extern CUfunction append;
// One pinned int, at first 0, and its device address.
extern int *cell;
extern CUdeviceptr cell_address;

// Initialises the driver, and sets the variables above.
void start(void);
// Retains the primary context of `device` and makes it current.
CUcontext use_device(CUdevice device);
CUstream new_stream(void);
CUevent new_event(void);
CUdeviceptr allocate(size_t size);
CUfunction function(const char *name);
// Launches one thread of a kernel from kernels.ptx.
CUresult launch(CUfunction kernel, CUstream target_stream, CUdeviceptr address, int value);
int read_int(CUdeviceptr address);

#endif
