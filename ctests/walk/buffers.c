// Steps that make buffers, and that move bytes between them.

#include <string.h>

#include "walk.h"

enum { LONGEST_TRANSFER = 1 << 16 };

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

// A length that fits in `size` bytes, often in whole pixels and patterns.
static size_t length_within(size_t size) {
    const size_t most = least(size, LONGEST_TRANSFER), length = random_below(most + 1);
    return should_corrupt() ? most + 1 : ONE_OF(size_t, most, length, length & ~(size_t)15);
}

static size_t offset_for(size_t length, size_t size) {
    const size_t offset = random_below(least(size - least(length, size), LONGEST_TRANSFER) + 1);
    if (should_corrupt()) {
        return ONE_OF(size_t, huge_size(), size, -length, size - length + 1);
    }
    return ONE_OF(size_t, 0, offset, offset & ~(size_t)127);
}

STEP(tg_alloc, 500, ANYWHERE) {
    const struct object device = any(DEVICE);
    const uint32_t flags = device.traits & IS_DISK
                               ? ONE_OF(uint32_t, 0, TG_MEM_WRITE_FILE)
                               : random_below(TG_MEM_ZERO + TG_MEM_HOST + TG_MEM_UNPOOLED + 1);
    if (!CALL(tg_alloc, use(device), size_or_huge(any_size()),
              one_in(2) ? NULL : OPTIONS(tg_alloc_options, .flags = code_or_junk(flags)),
              NEW_HANDLE)) {
        return;
    }
    // This write lets a memory checker detect a buffer that is too short, or still used by earlier
    // work.
    const struct object buffer = made_from(device, BUFFER);
    tg_buffer_info info = {.struct_size = sizeof info};
    if (CALL(tg_buffer_query, use(buffer), &info) && info.host_pointer) {
        memset(info.host_pointer, 1, info.size);
    }
    share_buffer(buffer);
}

STEP(tg_view, 150, ANYWHERE) {
    const struct object base = any(BUFFER);
    const size_t size = size_or_huge(length_within(base.size));
    if (CALL(tg_view, use(base), offset_for(size, base.size), size, NEW_HANDLE)) {
        share_buffer(made_from(base, BUFFER));
    }
}

STEP(tg_image_create, 20, ANYWHERE) {
    const struct object device = pick(DEVICE, RUNS_KERNELS, NULL);
    const struct object pixels = one_in(3) ? pick(BUFFER, 0, device.handle) : (struct object){0};
    const uint32_t side =
        should_corrupt() ? ONE_OF(uint32_t, 0, 1u << 31, UINT32_MAX) : 1 + random_below(8);
    if (CALL(tg_image_create, use(device),
             OPTIONS(tg_image_options, .dtype = code_or_junk(TG_DTYPE_F32), .width = side,
                     .height = 2, .buffer = use_or_null(pixels), .row_pitch = size_or_huge(0),
                     .slice_pitch = size_or_huge(0), .depth = code_or_junk(0),
                     .image_type = code_or_junk(TG_IMAGE_2D),
                     .channels = code_or_junk(TG_CHANNELS_RGBA), .flags = code_or_junk(0)),
             NEW_HANDLE)) {
        share_buffer(made_from(device, BUFFER));
    }
}

STEP(tg_free, 250, ANYWHERE) { discard(any(BUFFER)); }

STEP(tg_buffer_query, 60, ANYWHERE) {
    CALL(tg_buffer_query, use(any(BUFFER)), INFO(tg_buffer_info));
}

STEP(tg_write, 150, ANYWHERE) {
    const struct object buffer = any(BUFFER);
    size_t size = length_within(buffer.size);
    const void *bytes = array_of(NULL, &size, 1);
    CALL(tg_write, use(buffer), offset_for(size, buffer.size), bytes, size);
}

STEP(tg_read, 150, ANYWHERE) {
    const struct object buffer = any(BUFFER);
    const size_t size = length_within(buffer.size) | 1;
    // A read that fails while it runs may have written some of the bytes.
    void *bytes = generator.mode == ALL_VALID ? copy_of(NULL, size) : out(size);
    CALL(tg_read, use(buffer), offset_for(size, buffer.size), bytes, size);
}

STEP(tg_copy, 400, ANYWHERE) {
    const struct object to = any(BUFFER), from = pick(BUFFER, 0, one_in(2) ? to.device : NULL);
    const size_t size = size_or_huge(length_within(least(to.size, from.size)));
    CALL(tg_copy, use_or_null(any_destination(one_in(4) ? NULL : to.device)), use(to),
         offset_for(size, to.size), use(from), offset_for(size, from.size), size);
}

STEP(tg_fill, 300, ANYWHERE) {
    const struct object buffer = any(BUFFER);
    size_t width = should_corrupt() ? random_below(40) : (size_t)1 << random_below(5);
    const size_t size = size_or_huge(length_within(buffer.size) & -width);
    const void *pattern = array_of(NULL, &width, 1);
    CALL(tg_fill, use_or_null(any_destination(buffer.device)), use(buffer),
         offset_for(size, buffer.size), size, pattern, width);
}

static tg_status report_progress(void *should_cancel, uint64_t done, uint64_t total) {
    CHECK(done <= total);
    return should_cancel ? TG_ERROR_CANCELLED : TG_OK;
}

const tg_load_options *any_load_options(void) {
    return one_in(2) ? NULL
                     : OPTIONS(tg_load_options, .flags = code_or_junk(0),
                               .progress = report_progress, .user = one_in(8) ? &files : NULL);
}

STEP(tg_load, 60, ANYWHERE) {
    // A load's destinations must not overlap, and shared buffers may, so this loads into a new
    // buffer.
    enum { PART = 4096, PARTS = 4 };
    const struct object device = pick(DEVICE, RUNS_KERNELS, NULL);
    const tg_alloc_options zeroed = {sizeof zeroed, TG_MEM_ZERO};
    if (!CALL(tg_alloc, use(device), PART * PARTS, &zeroed, NEW_HANDLE)) {
        return;
    }
    const struct object to = made_from(device, BUFFER);
    tg_load_item items[PARTS];
    size_t count = random_below(PARTS + 1);
    for (size_t i = 0; i < count; i++) {
        const struct object from = any(BUFFER);
        const size_t size = size_or_huge(length_within(least(from.size, PART - 1)));
        items[i] = (tg_load_item){use(to), size_or_huge(i * PART), use(from),
                                  offset_for(size, from.size), size};
    }
    const tg_load_item *list = array_of(items, &count, sizeof *items);
    CALL(tg_load, list, count, any_load_options());
    share_buffer(to);
}
