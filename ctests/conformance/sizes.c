// Sizes and offsets that do not fit in 31 or 32 bits, without touching that much memory.

#include "harness.h"

CASE(offsets_past_2_and_4_gib_are_exact, LARGE | KERNELS) {
    tg_buffer *buffer = allocate_on(device, 4 * GIB + MIB, 0);
    CHECK_EQ(describe(buffer).size, 4 * GIB + MIB);
    tg_kernel *add = new_kernel("add");
    // An offset truncated to 31 or 32 bits would alias an earlier one of these.
    const size_t offsets[] = {4 * KIB, 2 * GIB + 4 * KIB, 4 * GIB + 4 * KIB};
    for (int32_t i = 0; i < 3; i++) {
        CHECK_OK(tg_write(buffer, offsets[i], &i, sizeof i));
        CHECK_OK(
            tg_launch(NULL, add, NULL, ARGS(tg_arg_buffer_at(buffer, offsets[i]), tg_arg_i32(10))));
        CHECK_OK(tg_copy(NULL, buffer, offsets[i] + 4, buffer, offsets[i], 4));
    }
    for (int32_t i = 0; i < 3; i++) {
        const int32_t expected[] = {10 + i, 10 + i};
        CHECK_CONTENTS(new_view(buffer, offsets[i], 8), expected, 8);
    }
}

#define MIRRORED_SIZE (4 * GIB)
#define MIRROR_SIZE (2 * MIB)

static void release_mirrors(void *start) { unmap_mirrors(start, MIRRORED_SIZE, MIRROR_SIZE); }

// Returns a buffer whose first 4 GiB map the same 2 MiB repeatedly. The rest is ordinary memory.
static tg_buffer *mirrored_buffer(void) {
    void *start = map_mirrors(MIRRORED_SIZE, MIRROR_SIZE);
    const tg_wrap_options options = {
        .struct_size = sizeof options, .release = release_mirrors, .user = start};
    tg_buffer *buffer;
    CHECK_OK(tg_wrap(device, start, MIRRORED_SIZE + MIRROR_SIZE, &options, &buffer));
    return own_buffer(buffer);
}

CASE(a_fill_or_copy_of_over_4_gib_ends_exactly, LARGE | HOST_VISIBLE) {
    tg_buffer *source = mirrored_buffer(), *copy = mirrored_buffer();
    CHECK_OK(tg_fill(NULL, source, 0, MIRRORED_SIZE + 8, "abcdefgh", 8));
    CHECK_CONTENTS(new_view(source, MIRRORED_SIZE - 4, 14), "efghabcdefgh\0\0", 14);
    CHECK_OK(tg_copy(NULL, copy, 0, source, 0, MIRRORED_SIZE + 3));
    CHECK_CONTENTS(new_view(copy, MIRRORED_SIZE - 4, 9), "efghabc\0\0", 9);
}

CASE(a_file_is_copied_from_past_2_and_4_gib, FILES) {
    const char *path = new_file("start", 5);
    write_at(path, 2 * GIB - 3, "middle", 6);
    write_at(path, 4 * GIB + 1, "end", 3);
    tg_buffer *source = file_buffer(path, 4 * GIB + 4), *out = zeros(9);
    CHECK_OK(tg_copy(NULL, out, 0, source, 2 * GIB - 3, 6));
    CHECK_OK(tg_copy(NULL, out, 6, new_view(source, 4 * GIB, 4), 1, 3));
    CHECK_CONTENTS(out, "middleend", 9);
}

CASE(an_impossible_size_is_out_of_memory, ANY_DEVICE) {
    const size_t sizes[] = {device_info.max_buffer_size + 1, (size_t)1 << 62, SIZE_MAX - 63,
                            SIZE_MAX};
    tg_buffer *buffer;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        CHECK_ERROR(tg_alloc(device, sizes[i], NULL, &buffer), TG_ERROR_OUT_OF_MEMORY,
                    formatted("%zu", sizes[i]));
    }
    CHECK_EQ(pool_state().used_bytes, 0);
}
