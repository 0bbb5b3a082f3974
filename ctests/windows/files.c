// Windows' paths, and named shared memory.

#include <stdlib.h>

#include "host.h"

static tg_device *open_file(const char *path) { return open_device(formatted("DISK:%s", path)); }

static char *with_forward_slashes(const char *path) {
    char *copy = formatted("%s", path);
    for (char *slash; (slash = strchr(copy, '\\'));) {
        *slash = '/';
    }
    return copy;
}

CASE(a_path_may_have_a_drive_spaces_and_any_letters, 0) {
    const char *path = formatted("%s\\my model.bin", new_folder());
    CHECK_EQ(path[1], ':');
    tg_device *disk = open_file(path);
    tg_buffer *buffer;
    CHECK_ERROR(tg_alloc(disk, 1, NULL, &buffer), TG_ERROR_NOT_FOUND, "Zoë 模型", "my model.bin");
    CHECK_OK(tg_write(allocate_on(disk, 8, TG_MEM_WRITE_FILE), 0, "a\n\x1a\r\nend", 8));
    CHECK_OK(tg_sync(disk));
    CHECK(GetFileAttributesW(to_wide(path)) != INVALID_FILE_ATTRIBUTES);
    const char *spellings[] = {path, with_forward_slashes(path), formatted("\\\\?\\%s", path)};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        CHECK_CONTENTS(file_buffer(spellings[i], 8), "a\n\x1a\r\nend", 8);
    }
}

CASE(a_path_may_be_longer_than_260_characters, 0) {
    const char *path = formatted("%s\\%0250d", new_folder(), 0);
    tg_buffer *buffer = allocate_on(open_file(path), 4, TG_MEM_WRITE_FILE);
    CHECK_OK(tg_write(buffer, 0, "long", 4));
    CHECK_CONTENTS(file_buffer(path, 4), "long", 4);
    CHECK(delete_file(formatted("\\\\?\\%s", path)));
}

// A view of a file must start at a multiple of 64 KiB, which is more than a page.
CASE(a_file_is_mapped_from_any_offset, 0) {
    const unsigned char *bytes = random_bytes(200 * KIB, 1);
    tg_buffer *file = file_buffer(new_file(bytes, 200 * KIB), 200 * KIB), *mapped;
    const size_t offsets[] = {1, 4 * KIB, 64 * KIB - 1, 64 * KIB, 132 * KIB + 1};
    for (size_t i = 0; i < COUNT(offsets); i++) {
        CHECK_OK(tg_map(device, new_view(file, offsets[i], 5000), NULL, &mapped));
        CHECK_BYTES(describe(own_buffer(mapped)).host_pointer, bytes + offsets[i], 5000);
    }
}

CASE(a_folder_or_a_reserved_name_is_not_a_file, 0) {
    tg_buffer *buffer;
    CHECK_REFUSED(tg_alloc(open_file(new_folder()), 0, NULL, &buffer), "directory");
    const tg_alloc_options writing = {sizeof writing, TG_MEM_WRITE_FILE};
    CHECK_REFUSED(tg_alloc(open_file("NUL"), 4, &writing, &buffer), "NUL");
}

CASE(headers_and_the_cache_may_be_in_a_folder_of_any_name, 0) {
    const char *folder = new_folder(), *cache = new_folder();
    configure("TGRT_CACHE_DIR", cache);
    const char *flags[] = {formatted("-I%s\\", folder)};
    const tg_compile_options options = {
        .struct_size = sizeof options, .flags = flags, .flag_count = COUNT(flags)};
    const char *source =
        source_in(dialect, formatted("#include \"my answer.h\"\n%s", configured_kernel));
    // The second round shows that the cache notices a changed header.
    for (int answer = 1; answer <= 2; answer++) {
        const char *header = formatted("#define ANSWER %d\r\n", answer);
        write_at(formatted("%s\\my answer.h", folder), 0, header, strlen(header));
        tg_kernel *kernel;
        tg_buffer *out = zeros(4);
        CHECK_OK(tg_compile(device, source, "answer", &options, &kernel));
        CHECK_OK(tg_launch(NULL, own_kernel(kernel), NULL, ARGS(tg_arg_buffer(out))));
        CHECK_EQ(first_i32(out), answer);
    }
    CHECK(count_files(cache) > 0);
}

static tg_buffer *map_shared(tg_device *shared) {
    tg_buffer *memory = allocate_on(shared, 8, TG_MEM_WRITE_FILE), *mapped;
    CHECK_OK(tg_map(open_device("CPU"), memory, NULL, &mapped));
    CHECK_OK(tg_free(memory));
    return own_buffer(mapped);
}

CHILD(double_shared_number) {
    int32_t *numbers = describe(map_shared(open_device(getenv("SHARED_DEVICE")))).host_pointer;
    numbers[1] = 2 * numbers[0];
}

CASE(two_processes_share_named_memory_until_it_is_unlinked_and_unused, 0) {
    const char *name = formatted("DISK:shm:tgrt-test-%lu", GetCurrentProcessId());
    tg_device *shared = open_device(name);
    tg_buffer *missing;
    CHECK_STATUS(tg_alloc(shared, 8, NULL, &missing), TG_ERROR_NOT_FOUND);
    tg_buffer *mapped = map_shared(shared);
    int32_t *numbers = describe(mapped).host_pointer;
    numbers[0] = 21;
    set_variable("SHARED_DEVICE", name);
    run_child("double_shared_number", new_folder());
    CHECK_OK(tg_device_unlink(shared));
    CHECK_EQ(numbers[1], 42);
    CHECK_OK(tg_free(mapped));
    CHECK_OK(tg_sync(shared));
    CHECK_STATUS(tg_alloc(open_device(name), 8, NULL, &missing), TG_ERROR_NOT_FOUND);
}
