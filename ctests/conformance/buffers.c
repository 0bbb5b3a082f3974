// Allocating, reading, writing and viewing.

#include "harness.h"

CASE(a_buffer_of_any_size_gives_back_what_was_written, ANY_DEVICE) {
    const size_t sizes[] = {1, 3, 64, 65, 4097, 2 * MIB - 1, 5 * MIB + 3};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const unsigned char *bytes = random_bytes(sizes[i], i);
        tg_buffer *buffer = upload(bytes, sizes[i]);
        CHECK_EQ(describe(buffer).size, sizes[i]);
        CHECK_EQ(describe(buffer).flags, 0);
        CHECK_CONTENTS(buffer, bytes, sizes[i]);
    }
}

CASE(a_write_or_read_touches_only_its_range, ANY_DEVICE) {
    tg_buffer *buffer = upload("0123456789", 10);
    CHECK_OK(tg_write(buffer, 3, "abc", 3));
    CHECK_CONTENTS(buffer, "012abc6789", 10);
    char part[] = "......";
    CHECK_OK(tg_read(buffer, 5, part + 1, 3));
    CHECK_TEXT(part, ".c67..");
}

CASE(a_write_or_read_outside_the_buffer_is_refused, ANY_DEVICE) {
    tg_buffer *buffer = upload("01234567", 8);
    const size_t ranges[][2] = {{0, 9}, {8, 1}, {9, 0}, {SIZE_MAX, 2}, {2, SIZE_MAX}};
    char bytes[] = "................";
    for (size_t i = 0; i < COUNT(ranges); i++) {
        CHECK_REFUSED(tg_write(buffer, ranges[i][0], bytes, ranges[i][1]), "8 bytes");
        CHECK_REFUSED(tg_read(buffer, ranges[i][0], bytes, ranges[i][1]), "8 bytes");
    }
    CHECK_REFUSED(tg_write(buffer, 0, NULL, 1), "NULL");
    CHECK_REFUSED(tg_read(buffer, 0, NULL, 1), "NULL");
    CHECK_TEXT(bytes, "................");
    CHECK_CONTENTS(buffer, "01234567", 8);
}

CASE(the_source_of_a_write_can_be_reused_on_return, ANY_DEVICE) {
    enum { PIECES = 64, PIECE = 4096 };
    const unsigned char *bytes = random_bytes(PIECES * PIECE, 1);
    unsigned char *staging = scratch(PIECE);
    tg_buffer *buffer = zeros(PIECES * PIECE);
    for (size_t i = 0; i < PIECES; i++) {
        memcpy(staging, bytes + i * PIECE, PIECE);
        CHECK_OK(tg_write(buffer, i * PIECE, staging, PIECE));
        memset(staging, 0, PIECE);
    }
    CHECK_CONTENTS(buffer, bytes, PIECES * PIECE);
}

CASE(a_zeroed_buffer_is_zero_even_when_its_memory_is_reused, ANY_DEVICE) {
    const size_t sizes[] = {100, 3 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        CHECK_OK(tg_free(upload(random_bytes(sizes[i], 1), sizes[i])));
        CHECK_CONTENTS(zeros(sizes[i]), scratch(sizes[i]), sizes[i]);
    }
    CHECK_EQ(pool_state().hits, COUNT(sizes));
}

CASE(zero_byte_buffers_and_transfers_are_no_ops, ANY_DEVICE) {
    tg_buffer *empty = zeros(0), *full = upload("abcd", 4);
    CHECK_EQ(describe(empty).size, 0);
    CHECK_EQ(describe(new_view(full, 4, 0)).size, 0);
    CHECK_OK(tg_write(empty, 0, NULL, 0));
    CHECK_OK(tg_read(empty, 0, NULL, 0));
    CHECK_OK(tg_write(full, 4, "x", 0));
    CHECK_OK(tg_copy(NULL, full, 2, empty, 0, 0));
    CHECK_OK(tg_copy(NULL, empty, 0, full, 4, 0));
    CHECK_OK(tg_fill(NULL, full, 0, 0, "x", 1));
    CHECK_CONTENTS(full, "abcd", 4);
}

CASE(a_pinned_buffer_is_visible_to_the_host, ANY_DEVICE) {
    tg_buffer *pinned = allocate_on(device, 8, TG_MEM_HOST), *other = upload("abcdefgh", 8);
    char *bytes = describe(pinned).host_pointer;
    CHECK(bytes);
    memcpy(bytes, "01234567", 8);
    CHECK_OK(tg_copy(NULL, other, 0, pinned, 0, 4));
    CHECK_OK(tg_copy(NULL, pinned, 4, other, 4, 4));
    CHECK_OK(tg_sync(device));
    CHECK_BYTES(bytes, "0123efgh", 8);
    CHECK_CONTENTS(other, "0123efgh", 8);
}

CASE(every_buffer_of_a_host_visible_device_has_a_pointer, HOST_VISIBLE) {
    tg_buffer *buffer = upload("abcdefgh", 8);
    char *bytes = describe(buffer).host_pointer;
    CHECK(bytes);
    CHECK_BYTES(bytes, "abcdefgh", 8);
    CHECK(describe(new_view(buffer, 3, 2)).host_pointer == bytes + 3);
}

CASE(a_view_shares_bytes_with_its_base, ANY_DEVICE) {
    tg_buffer *base = upload("0123456789", 10), *view = new_view(base, 3, 4);
    CHECK_CONTENTS(view, "3456", 4);
    CHECK_OK(tg_write(view, 1, "ab", 2));
    CHECK_CONTENTS(base, "0123ab6789", 10);
    CHECK_OK(tg_write(base, 6, "c", 1));
    CHECK_CONTENTS(view, "3abc", 4);
}

CASE(the_offsets_of_a_view_of_a_view_add_up, ANY_DEVICE) {
    tg_buffer *base = upload("0123456789", 10), *inner = new_view(new_view(base, 2, 7), 3, 3);
    CHECK_CONTENTS(inner, "567", 3);
    CHECK_EQ(describe(inner).offset, 5);
    CHECK_EQ(describe(inner).size, 3);
    uint64_t address = describe(base).device_address;
    CHECK_EQ(describe(inner).device_address, address ? address + 5 : 0);
}

CASE(a_view_cannot_reach_past_its_base, ANY_DEVICE) {
    tg_buffer *view = new_view(zeros(64), 8, 8), *refused;
    const size_t ranges[][2] = {{0, 9},        {8, 1},        {9, 0},
                                {SIZE_MAX, 2}, {2, SIZE_MAX}, {SIZE_MAX - 7, 8}};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        CHECK_REFUSED(tg_view(view, ranges[i][0], ranges[i][1], &refused), "8 bytes");
    }
    CHECK_REFUSED(tg_write(view, 8, "x", 1), "8 bytes");
}

CASE(a_view_keeps_its_base_alive, ANY_DEVICE) {
    tg_buffer *base = upload("0123456789", 10), *view = new_view(base, 4, 4);
    CHECK_OK(tg_free(base));
    upload("xxxxxxxxxx", 10);
    CHECK_CONTENTS(view, "4567", 4);
}
