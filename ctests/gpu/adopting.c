// Which of the application's device pointers can be adopted, including ranges of virtual memory.

#include "dlpack.h"
#include "host.h"

enum { kDLCUDA = 2, kDLROCM = 10, NO_ACCESS = 0, READ = 1, READ_WRITE = 3 };
enum { CHUNK = 2 * MIB, CHUNKS = 4 };

static const tg_wrap_options read_only = {sizeof read_only, TG_BUFFER_READ_ONLY, NULL, NULL};

static tg_status import_bytes(uint64_t address, int64_t size, tg_buffer **out) {
    ManagedTensor *tensor = scratch(sizeof *tensor);
    *tensor = (ManagedTensor){.version = {1, 0}};
    tensor->dl_tensor = (DLTensor){.data = (void *)(uintptr_t)address,
                                   .device = {is_cuda ? kDLCUDA : kDLROCM, 0},
                                   .ndim = 1,
                                   .dtype = {1, 8, 1},
                                   .shape = &size};
    return tg_dlpack_import(device, tensor, out);
}

CASE(memory_of_another_device_is_not_adopted_or_imported, 0) {
    tg_device *second = open_device(second_name);
    tg_buffer *remote = allocate_on(second, 4, TG_MEM_ZERO), *adopted;
    const uint64_t address = describe(remote).device_address;
    // This copy enables peer access, which must not make the memory count as this device's.
    CHECK_OK(tg_copy(default_queue, zeros(4), 0, remote, 0, 4));
    CHECK_OK(tg_sync(device));
    CHECK_REFUSED(tg_buffer_adopt(device, address, 4, NULL, &adopted), "memory of", second_name);
    CHECK_REFUSED(import_bytes(address, 4, &adopted), "memory of", second_name);
    CHECK_OK(tg_buffer_adopt(second, address, 4, NULL, &adopted));
    own_buffer(adopted);
}

CASE(memory_of_another_context_is_not_adopted, CUDA_ONLY) {
    int (*create)(uint64_t *, unsigned, int), (*destroy)(uint64_t);
    find_function(&create, "cuCtxCreate_v2", NULL);
    find_function(&destroy, "cuCtxDestroy_v2", NULL);
    uint64_t context, address;
    tg_buffer *adopted;
    CHECK_EQ(create(&context, 0, 0), 0);
    CHECK_EQ(driver.allocate(&address, 4), 0);
    CHECK_REFUSED(tg_buffer_adopt(device, address, 4, NULL, &adopted), "no access");
    CHECK_EQ(destroy(context), 0);
}

static void free_range(void *start) {
    int (*free_addresses)(void *, size_t);
    find_function(&free_addresses, "cuMemAddressFree", "hipMemAddressFree");
    CHECK_EQ(free_addresses(start, CHUNKS * CHUNK), 0);
}

static uint64_t reserve_range(void) {
    int (*reserve)(uint64_t *, size_t, size_t, uint64_t, uint64_t);
    find_function(&reserve, "cuMemAddressReserve", "hipMemAddressReserve");
    uint64_t start;
    enter_context();
    CHECK_EQ(reserve(&start, CHUNKS * CHUNK, 0, 0, 0), 0);
    defer(free_range, (void *)(uintptr_t)start);
    return start;
}

static void unmap_chunk(void *start) {
    int (*unmap)(void *, size_t);
    find_function(&unmap, "cuMemUnmap", "hipMemUnmap");
    CHECK_EQ(unmap(start, CHUNK), 0);
}

// Maps memory of device `owner`, and gives the first device `access` to it.
static void map_chunk(uint64_t start, int owner, int access) {
    int (*create)(uint64_t *, size_t, const void *, uint64_t), (*release_handle)(uint64_t);
    int (*map)(uint64_t, size_t, size_t, uint64_t, uint64_t);
    int (*set_access)(uint64_t, size_t, const void *, size_t);
    find_function(&create, "cuMemCreate", "hipMemCreate");
    find_function(&release_handle, "cuMemRelease", "hipMemRelease");
    find_function(&map, "cuMemMap", "hipMemMap");
    find_function(&set_access, "cuMemSetAccess", "hipMemSetAccess");
    enum { PINNED = 1, ON_DEVICE = 1 };
    const _Alignas(8) int properties[8] = {PINNED, 0, ON_DEVICE, owner};
    uint64_t handle;
    CHECK_EQ(create(&handle, CHUNK, properties, 0), 0);
    CHECK_EQ(map(start, CHUNK, 0, handle, 0), 0);
    defer(unmap_chunk, (void *)(uintptr_t)start);
    CHECK_EQ(release_handle(handle), 0);
    CHECK_EQ(set_access(start, CHUNK, (int[]){ON_DEVICE, 0, access}, 1), 0);
}

CASE(a_tensor_can_span_the_chunks_of_a_reserved_range, 0) {
    const uint64_t start = reserve_range();
    for (int chunk = 0; chunk < 3; chunk++) {
        map_chunk(start + chunk * CHUNK, 0, READ_WRITE);
    }
    const size_t size = CHUNK + 2 * KIB;
    const unsigned char *bytes = random_bytes(size, 1);
    tg_buffer *tensor;
    CHECK_OK(import_bytes(start + CHUNK - KIB, size, &tensor));
    CHECK_OK(tg_write(own_buffer(tensor), 0, bytes, size));
    CHECK_CONTENTS(tensor, bytes, size);
    CHECK_OK(launch_with(NULL, new_kernel("store"), new_view(tensor, size - 4, 4), 7));
    CHECK_OK(tg_sync(device));
    CHECK_EQ(read_with_driver(start + 2 * CHUNK + KIB - 4, new_application_stream()), 7);
}

CASE(a_range_with_a_chunk_that_is_not_mapped_is_refused, 0) {
    const uint64_t start = reserve_range();
    map_chunk(start, 0, READ_WRITE);
    map_chunk(start + 2 * CHUNK, 0, READ_WRITE);
    tg_buffer *adopted;
    CHECK_REFUSED(tg_buffer_adopt(device, start, 3 * CHUNK, NULL, &adopted), "has 2097152");
    CHECK_REFUSED(import_bytes(start + 3 * CHUNK - 4, 5, &adopted), "has 4");
    CHECK_REFUSED(tg_buffer_adopt(device, start + CHUNK, 4, NULL, &adopted), "not a device");
}

CASE(every_chunk_must_be_the_devices_and_accessible_to_it, 0) {
    const uint64_t start = reserve_range();
    map_chunk(start, 0, READ);
    map_chunk(start + CHUNK, 0, NO_ACCESS);
    map_chunk(start + 2 * CHUNK, 0, READ_WRITE);
    map_chunk(start + 3 * CHUNK, 1, READ_WRITE);
    tg_buffer *adopted;
    CHECK_REFUSED(tg_buffer_adopt(device, start, CHUNK, NULL, &adopted), "TG_BUFFER_READ_ONLY");
    CHECK_REFUSED(tg_buffer_adopt(device, start, CHUNK + 1, &read_only, &adopted), "no access");
    CHECK_REFUSED(import_bytes(start + 2 * CHUNK, CHUNK + 1, &adopted), "memory of", second_name);
    CHECK_OK(tg_buffer_adopt(device, start, CHUNK, &read_only, &adopted));
    own_buffer(adopted);
}
