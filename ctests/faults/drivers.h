// Injects faults into driver calls by overriding dlopen, dlsym and ioctl. Every CUDA, HIP or OpenCL
// function that libtgrt looks up is wrapped, so there is no list of functions to maintain.

#ifndef DRIVERS_H
#define DRIVERS_H

// Until this is called, all calls pass through unchanged.
void intercept_drivers(void);

// Counts live OpenCL references and FastRPC objects. The GPU stand-ins report their own leaks.
long live_driver_objects(void);

#endif
