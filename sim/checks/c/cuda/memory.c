// Allocation, registration, copies and peers.

#include "fixture.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

static void dereference_device_memory(void) {
    start();
    *(volatile int *)allocate(4) = 1;
}

CASE(the_host_cannot_touch_device_memory) {
    CHECK(WTERMSIG(in_child(dereference_device_memory)) == SIGSEGV);
}

CASE(a_whole_device_is_poisoned_and_can_be_filled) {
    start();
    size_t size = 8ull << 30;
    CUdeviceptr all = allocate(size), last = all + size - 16, more;
    CHECK(all % 512 == 256 && read_int(all) == -1);
    RETURNS(cuMemAlloc_v2(&more, 1), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemsetD32Async(last, 0x01020304, 3, stream));
    OK(cuMemsetD16Async(last + 2, 0x0506, 1, stream));
    OK(cuMemsetD8Async(last + 4, 7, 3, stream));
    CHECK(read_int(last) == 0x05060304 && read_int(last + 4) == 0x01070707);
    CHECK(read_int(last + 8) == 0x01020304 && read_int(last + 12) == -1);
    OK(cuMemFree_v2(all));
    allocate(size);
}

CASE(devices_can_be_shrunk) {
    setenv("TGRT_SIM_MEMORY", "1M", 1);
    start();
    CUdeviceptr address = allocate(1 << 20);
    RETURNS(cuMemAlloc_v2(&address, 1), CUDA_ERROR_OUT_OF_MEMORY);
}

CASE(bad_ranges_are_refused) {
    start();
    CUdeviceptr a = allocate(100), base;
    size_t size;
    const CUresult invalid = CUDA_ERROR_INVALID_VALUE;
    OK(cuMemGetAddressRange_v2(&base, &size, a + 99));
    CHECK(base == a && size == 100);
    RETURNS(cuMemGetAddressRange_v2(&base, &size, a + 100), CUDA_ERROR_NOT_FOUND);
    REFUSED(cuMemAlloc_v2(&base, 0), invalid, "zero");
    REFUSED(cuMemsetD8Async(a + 1, 0, 100, stream), invalid, "not inside");
    REFUSED(cuMemsetD32Async(a, 0, 1ull << 62, stream), invalid, "not inside");
    REFUSED(cuMemsetD32Async(a + 2, 0, 1, stream), invalid, "not aligned");
    REFUSED(cuMemcpyDtoDAsync_v2(a + 49, a, 50, stream), invalid, "overlap");
    REFUSED(cuMemcpyHtoDAsync_v2(a, (void *)a, 4, stream), invalid, "not a host address");
    REFUSED(cuMemcpyHtoDAsync_v2(a, cell, 8, stream), invalid, "partly pinned");
    REFUSED(cuMemFree_v2(a + 1), invalid, "not a live allocation");
    OK(cuMemFree_v2(a));
    REFUSED(cuMemFree_v2(a), invalid, "not a live allocation");
}

CASE(pinned_memory_is_used_late_and_pageable_memory_at_once) {
    start();
    CUdeviceptr a = allocate(8);
    int pageable = 1;
    OK(cuMemcpyHtoDAsync_v2(a, &pageable, 4, stream));
    OK(cuMemcpyHtoDAsync_v2(a + 4, cell, 4, stream));
    pageable = *cell = 2;
    CHECK(read_int(a) == 1 && read_int(a + 4) == 2);
    OK(cuMemcpyDtoHAsync_v2(cell, a, 4, stream));
    CHECK(*cell == 2);
    OK(cuStreamSynchronize(stream));
    CHECK(*cell == 1);
}

CASE(destroying_what_queued_work_uses_is_a_violation) {
    start();
    CUdeviceptr a = allocate(8), unused = allocate(8);
    OK(launch(append, stream, a + 4, 1));
    OK(cuMemFree_v2(unused));
    REFUSED(cuMemFree_v2(a), 0, "still uses the memory");
    OK(launch(append, stream, cell_address, 1));
    REFUSED(cuModuleUnload(module), 0, "still uses the module");
    OK(cuMemcpyHtoDAsync_v2(allocate(4), cell, 4, stream));
    REFUSED(cuMemFreeHost(cell), 0, "still uses the memory");
}

CASE(registered_memory_has_its_own_device_address) {
    start();
    static int host[8];
    CUdeviceptr address;
    OK(cuMemHostRegister_v2(host + 2, 16, CU_MEMHOSTREGISTER_DEVICEMAP));
    RETURNS(cuMemHostRegister_v2(host, 9, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    RETURNS(cuMemHostRegister_v2(cell, 4, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    OK(cuMemHostRegister_v2(host, 8, 0));
    RETURNS(cuMemHostGetDevicePointer_v2(&address, host, 0), CUDA_ERROR_INVALID_VALUE);
    REFUSED(cuMemHostUnregister(host + 3), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "not start");
    OK(cuMemHostGetDevicePointer_v2(&address, host + 3, 0));
    OK(launch(append, stream, address, 7));
    OK(cuStreamSynchronize(stream));
    CHECK(host[3] == 7);
    OK(launch(append, stream, (CUdeviceptr)(host + 3), 7));
    REPORTS(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS, "fault", "append");
}

CASE(read_only_memory_must_be_registered_as_such) {
    start();
    void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    RETURNS(cuMemHostRegister_v2(page, 4096, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemHostRegister_v2(page, 4096, CU_MEMHOSTREGISTER_READ_ONLY));
    REFUSED(cuMemcpyDtoHAsync_v2(page, allocate(4), 4, stream), 1, "read-only");
}

CASE(peer_access_goes_one_way) {
    start();
    CUdeviceptr local = allocate(4);
    CUcontext peer = use_device(1);
    CUdeviceptr remote = allocate(4);
    CUstream remote_stream = new_stream();
    OK(cuCtxSetCurrent(context));
    REFUSED(cuMemcpyDtoDAsync_v2(remote, local, 4, stream), CUDA_ERROR_INVALID_VALUE, "no access");
    OK(cuCtxEnablePeerAccess(peer, 0));
    RETURNS(cuCtxEnablePeerAccess(peer, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    REFUSED(cuMemcpyPeerAsync(remote, context, local, context, 4, stream), 1, "a peer's");
    OK(launch(append, stream, remote, 3));
    // New memory is poisoned with -1, and -1 * 10 + 3 is -7.
    CHECK(read_int(remote) == -7);
    OK(cuCtxSetCurrent(peer));
    REFUSED(cuMemsetD8Async(local, 0, 4, remote_stream), CUDA_ERROR_INVALID_VALUE, "no access");
}

CASE(peer_copies_work_without_peer_access) {
    setenv("TGRT_SIM_NO_PEER", "1", 1);
    start();
    CUcontext peer = use_device(1);
    CUdeviceptr remote = allocate(4);
    OK(cuCtxSetCurrent(context));
    CUdeviceptr local = allocate(4);
    int can_access = 1;
    OK(cuDeviceCanAccessPeer(&can_access, 0, 1));
    RETURNS(cuCtxEnablePeerAccess(peer, 0), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    OK(cuMemsetD32Async(local, 5, 1, stream));
    OK(cuMemcpyPeerAsync(remote, peer, local, context, 4, stream));
    OK(cuMemsetD32Async(local, 6, 1, stream));
    OK(cuMemcpyPeerAsync(local, context, remote, peer, 4, stream));
    CHECK(!can_access && read_int(local) == 5);
    OK(launch(append, stream, remote, 1));
    REPORTS(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS, "fault", "append");
}
