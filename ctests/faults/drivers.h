// Stands between libtgrt and its drivers, by taking the place of dlopen, dlsym and ioctl. Each
// CUDA, HIP or OpenCL function that libtgrt looks up gets a forwarder, so no list can go stale.

#ifndef DRIVERS_H
#define DRIVERS_H

// Until this is called, all goes straight through.
void intercept_drivers(void);

// OpenCL references and FastRPC objects. The GPU stand-ins report their own leaks.
long live_driver_objects(void);

#endif
