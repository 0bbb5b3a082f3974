#include "host.h"

#include "embed.h"

EMBED_TEXT(kernels_source, "kernels/kernels.c");

tg_device *open_cpu(void) {
    tg_device *device;
    CHECK_OK(tg_device_open("CPU", &device));
    return device;
}

tg_buffer *zeroed(tg_device *device, size_t size) {
    tg_alloc_options options = {.struct_size = sizeof options, .flags = TG_MEM_ZERO};
    tg_buffer *buffer;
    CHECK_OK(tg_alloc(device, size, &options, &buffer));
    return buffer;
}

tg_kernel *kernel(tg_device *device, const char *entry) {
    tg_kernel *compiled;
    CHECK_OK(tg_compile(device, kernels_source, entry, NULL, &compiled));
    return compiled;
}

void launch(tg_queue *queue, tg_kernel *kernel, tg_buffer *out, uint32_t groups) {
    tg_grid grid = tg_grid_1d(groups, 1);
    tg_arg args[] = {tg_arg_buffer(out), tg_arg_group_id(0)};
    CHECK_OK(tg_launch(queue, kernel, &grid, args, COUNT(args)));
}

void check_numbers(tg_device *device) {
    int numbers[GROUPS];
    tg_buffer *out = zeroed(device, sizeof numbers);
    tg_kernel *number = kernel(device, "number");
    launch(NULL, number, out, GROUPS);
    CHECK_OK(tg_read(out, 0, numbers, sizeof numbers));
    for (int i = 0; i < GROUPS; i++) {
        CHECK_EQ(numbers[i], i + 1);
    }
    CHECK_OK(tg_kernel_free(number));
    CHECK_OK(tg_free(out));
}

static void use_compilers(tg_device *device) {
    const char *sources[] = {"#warning heed this\nvoid a(void) {}", "void b(void) {}"};
    tg_binary *binaries[COUNT(sources)];
    CHECK_OK(tg_binary_compile(device, NULL, sources, COUNT(sources), NULL, binaries));
    CHECK_OK(tg_binary_free(binaries[0]));
    CHECK_OK(tg_binary_free(binaries[1]));
    tg_kernel *broken;
    CHECK_ERROR(tg_compile(device, "void k(void) { oops; }", "k", NULL, &broken), TG_ERROR_COMPILE,
                "oops");
}

static void use_a_file(tg_device *device) {
    tg_device *disk;
    tg_buffer *file, *copy = zeroed(device, 4);
    char magic[4];
    CHECK_OK(tg_device_open("DISK:/bin/sh", &disk));
    CHECK_OK(tg_alloc(disk, sizeof magic, NULL, &file));
    CHECK_OK(tg_copy(NULL, copy, 0, file, 0, sizeof magic));
    CHECK_OK(tg_read(copy, 0, magic, sizeof magic));
    CHECK_BYTES(magic, "\177ELF", sizeof magic);
    CHECK_OK(tg_free(file));
    CHECK_OK(tg_free(copy));
    CHECK_OK(tg_device_close(disk));
}

// A timed wait runs no queued work on the calling thread, so a worker must run these commands.
static void use_a_worker(tg_device *device) {
    tg_queue *queue;
    tg_signal *signal;
    CHECK_OK(tg_queue_create(device, &queue));
    CHECK_OK(tg_signal_create(&signal));
    CHECK_OK(tg_queue_wait(queue, signal, 1));
    CHECK_OK(tg_queue_signal(queue, signal, 2));
    CHECK_STATUS(tg_signal_wait(signal, 2, 1000), TG_ERROR_TIMEOUT);
    CHECK_OK(tg_signal_set(signal, 1));
    CHECK_OK(tg_signal_wait(signal, 2, TG_FOREVER / 4));
    CHECK_OK(tg_signal_free(signal));
    CHECK_OK(tg_queue_free(queue));
}

void use_everything(void) {
    tg_device *device = open_cpu();
    tg_device_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_device_query(device, &info));
    use_compilers(device);
    check_numbers(device);
    if (has_disk_device()) {
        use_a_file(device);
    }
    use_a_worker(device);
    CHECK_OK(tg_device_close(device));
    CHECK_STATUS(tg_sync(device), TG_ERROR_INVALID_HANDLE);
}
