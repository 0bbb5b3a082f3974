// Copies and fills: within a device, between devices, and from files.

#include <sys/stat.h>

#include "harness.h"

CASE(a_copy_touches_only_its_range, ANY_DEVICE) {
    tg_buffer *to = upload("0123456789", 10), *from = upload("abcdefghij", 10);
    CHECK_OK(tg_copy(NULL, to, 1, from, 5, 3));
    CHECK_OK(tg_copy(NULL, new_view(to, 6, 4), 1, new_view(from, 1, 4), 1, 2));
    CHECK_CONTENTS(to, "0fgh456cd9", 10);
    CHECK_CONTENTS(from, "abcdefghij", 10);
}

CASE(a_large_copy_at_odd_offsets_is_exact, ANY_DEVICE) {
    const size_t size = 9 * MIB + 5;
    const unsigned char *bytes = random_bytes(size, 1);
    unsigned char *expected = scratch(size);
    memcpy(expected + 3, bytes + 1, size - 4);
    tg_buffer *to = zeros(size);
    CHECK_OK(tg_copy(NULL, to, 3, upload(bytes, size), 1, size - 4));
    CHECK_CONTENTS(to, expected, size);
}

static void check_overlap(size_t to, size_t from, size_t size) {
    const size_t total = size + (to > from ? to : from);
    unsigned char *expected = random_bytes(total, 2);
    tg_buffer *buffer = upload(expected, total);
    CHECK_OK(tg_copy(NULL, new_view(buffer, to, size), 0, buffer, from, size));
    memmove(expected + to, expected + from, size);
    CHECK_CONTENTS(buffer, expected, total);
}

CASE(overlapping_copies_work_as_memmove_does, ANY_DEVICE) {
    check_overlap(1, 0, 100);
    check_overlap(0, 1, 100);
    check_overlap(7, 7, 100);
    check_overlap(99, 0, 100);
    // Large enough to be split among threads, or staged in pieces.
    check_overlap(4099, 0, 5 * MIB);
    check_overlap(0, 4099, 5 * MIB);
}

CASE(a_copy_outside_either_buffer_is_refused, ANY_DEVICE) {
    tg_buffer *to = upload("01234567", 8), *from = upload("abcd", 4);
    CHECK_REFUSED(tg_copy(NULL, to, 0, from, 0, 5), "4 bytes");
    CHECK_REFUSED(tg_copy(NULL, to, 5, from, 0, 4), "8 bytes");
    CHECK_REFUSED(tg_copy(NULL, to, SIZE_MAX, from, 0, 2), "8 bytes");
    CHECK_REFUSED(tg_copy(NULL, to, 0, from, SIZE_MAX, 2), "4 bytes");
    CHECK_CONTENTS(to, "01234567", 8);
}

static void check_fill(size_t offset, size_t size, size_t pattern_size) {
    const size_t total = offset + size + 16;
    const unsigned char *pattern = random_bytes(pattern_size, 3);
    unsigned char *expected = random_bytes(total, 4);
    tg_buffer *buffer = upload(expected, total);
    CHECK_OK(tg_fill(NULL, buffer, offset, size, pattern, pattern_size));
    for (size_t at = 0; at < size; at += pattern_size) {
        memcpy(expected + offset + at, pattern, pattern_size);
    }
    CHECK_CONTENTS(buffer, expected, total);
}

CASE(a_fill_repeats_its_pattern_from_any_offset, ANY_DEVICE) {
    for (size_t pattern_size = 1; pattern_size <= 16; pattern_size *= 2) {
        check_fill(0, pattern_size, pattern_size);
        check_fill(3, 37 * pattern_size, pattern_size);
    }
    check_fill(5, 5 * MIB + 16, 16);
}

CASE(a_fills_pattern_is_copied_before_the_call_returns, ANY_DEVICE) {
    tg_buffer *buffer = zeros(4);
    tg_signal *blocker = block_queue(default_queue);
    char *pattern = formatted("ab");
    CHECK_OK(tg_fill(NULL, buffer, 0, 4, pattern, 2));
    pattern[0] = 'x';
    unblock(blocker);
    CHECK_CONTENTS(buffer, "abab", 4);
}

CASE(a_fill_with_a_bad_pattern_or_range_is_refused, ANY_DEVICE) {
    const unsigned char *pattern = random_bytes(32, 1);
    tg_buffer *buffer = zeros(96);
    CHECK_REFUSED(tg_fill(NULL, buffer, 0, 96, pattern, 0), "pattern");
    CHECK_REFUSED(tg_fill(NULL, buffer, 0, 96, pattern, 3), "pattern");
    CHECK_REFUSED(tg_fill(NULL, buffer, 0, 96, pattern, 32), "pattern");
    CHECK_REFUSED(tg_fill(NULL, buffer, 0, 6, pattern, 4), "whole number");
    CHECK_REFUSED(tg_fill(NULL, buffer, 0, 4, NULL, 4), "NULL");
    CHECK_REFUSED(tg_fill(NULL, buffer, 93, 4, pattern, 4), "96 bytes");
    CHECK_CONTENTS(buffer, scratch(96), 96);
}

CASE(bytes_survive_a_round_trip_through_other_devices, ANY_DEVICE) {
    const size_t size = 5 * MIB + 1;
    const unsigned char *bytes = random_bytes(size, 5);
    tg_buffer *stops[] = {upload(bytes, size), allocate_on(open_device(device_name), size, 0),
                          allocate_on(open_device("CPU"), size, 0), zeros(size)};
    for (size_t i = 1; i < COUNT(stops); i++) {
        CHECK_OK(tg_copy(NULL, stops[i], 0, stops[i - 1], 0, size));
    }
    CHECK_CONTENTS(stops[3], bytes, size);
}

CASE(a_cross_device_copy_waits_for_earlier_writes_of_its_source, ANY_DEVICE) {
    tg_device *other = open_device(device_name);
    tg_buffer *from = upload("old!", 4), *to = allocate_on(other, 4, TG_MEM_ZERO);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(tg_fill(NULL, from, 0, 4, "new!", 4));
    CHECK_OK(tg_copy(NULL, to, 0, from, 0, 4));
    CHECK_STATUS(tg_sync_timeout(other, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    unblock(blocker);
    CHECK_CONTENTS(to, "new!", 4);
}

CASE(a_cross_device_copy_waits_for_its_destination_and_holds_back_its_source, ANY_DEVICE) {
    tg_device *other = open_device(device_name);
    tg_buffer *from = upload("old!", 4), *to = allocate_on(other, 8, TG_MEM_ZERO);
    CHECK_OK(tg_write(to, 0, "mine", 4));
    tg_signal *blocker = block_queue(queue_of(other));
    CHECK_OK(tg_copy(NULL, to, 4, to, 0, 4));
    CHECK_OK(tg_copy(NULL, to, 0, from, 0, 4));
    CHECK_OK(tg_fill(NULL, from, 0, 4, "new!", 4));
    CHECK_STATUS(tg_sync_timeout(device, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    unblock(blocker);
    CHECK_CONTENTS(from, "new!", 4);
    CHECK_CONTENTS(to, "old!mine", 8);
}

CASE(a_cross_device_copy_on_a_given_queue_is_ordered_by_that_queue_alone, ANY_DEVICE) {
    tg_device *other = open_device(device_name);
    tg_buffer *from = allocate_on(other, 4, 0), *to = zeros(4);
    CHECK_OK(tg_write(from, 0, "old!", 4));
    tg_signal *blocker = block_queue(queue_of(other));
    CHECK_OK(tg_fill(NULL, from, 0, 4, "new!", 4));
    CHECK_OK(tg_copy(default_queue, to, 0, from, 0, 4));
    CHECK_CONTENTS(to, "old!", 4);
    unblock(blocker);
    CHECK_CONTENTS(from, "new!", 4);
}

CASE(a_cross_device_copy_fails_if_its_source_was_never_written, ANY_DEVICE) {
    tg_device *other = open_device(device_name);
    tg_buffer *from = zeros(4), *to = allocate_on(other, 4, 0);
    tg_signal *blocker = block_queue(default_queue);
    queue_failure(default_queue);
    CHECK_OK(tg_copy(NULL, to, 0, from, 0, 4));
    unblock(blocker);
    CHECK_STATUS(tg_sync(other), TG_ERROR_IO);
}

CASE(a_file_is_copied_to_the_device_exactly, FILES) {
    const size_t sizes[] = {2, 4097, 5 * MIB + 3};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const size_t size = sizes[i];
        const unsigned char *bytes = random_bytes(size, i);
        tg_buffer *file = file_buffer(new_file(bytes, size), size), *to = zeros(size);
        CHECK_OK(tg_copy(NULL, to, 0, file, 0, size));
        CHECK_CONTENTS(to, bytes, size);
        CHECK_OK(tg_copy(NULL, to, 0, new_view(file, 1, size - 1), 0, size - 1));
        CHECK_CONTENTS(to, bytes + 1, size - 1);
    }
}

CASE(a_copy_from_a_file_runs_in_order_and_outlives_the_files_handles, FILES) {
    tg_device *disk = open_device(formatted("DISK:%s", new_file("file", 4)));
    tg_buffer *file = allocate_on(disk, 4, 0), *to = zeros(8);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(tg_fill(NULL, to, 0, 8, "x", 1));
    CHECK_OK(tg_copy(NULL, to, 2, file, 0, 4));
    CHECK_OK(tg_free(file));
    CHECK_OK(tg_device_close(disk));
    unblock(blocker);
    CHECK_CONTENTS(to, "xxfilexx", 8);
}

CASE(a_truncated_file_fails_the_queue_of_a_copy_but_not_of_a_read, FILES) {
    const char *path = new_file("01234567", 8);
    tg_buffer *file = file_buffer(path, 8);
    resize_file(path, 4);
    CHECK_ERROR(tg_read(file, 0, scratch(8), 8), TG_ERROR_IO, path);
    CHECK_OK(tg_copy(NULL, zeros(8), 0, file, 0, 8));
    CHECK_ERROR(tg_sync(device), TG_ERROR_IO, path);
    CHECK_CONTENTS(file, "0123", 4);
}

CASE(a_file_buffer_starts_at_offset_zero_and_is_read_only, FILES) {
    const char *path = new_file("01234567", 8);
    CHECK_EQ(chmod(path, 0444), 0);
    tg_device *disk = open_device(formatted("DISK:%s", path));
    tg_buffer *file = allocate_on(disk, 4, 0), *refused;
    CHECK_EQ(describe(file).flags, TG_BUFFER_READ_ONLY);
    CHECK_REFUSED(tg_write(file, 0, "x", 1), "read-only");
    CHECK_REFUSED(tg_fill(NULL, file, 0, 1, "x", 1), "read-only");
    CHECK_REFUSED(tg_copy(NULL, file, 0, zeros(1), 0, 1), "read-only");
    CHECK_REFUSED(tg_alloc(disk, 9, NULL, &refused), "only 8");
    const tg_alloc_options zeroed = {sizeof zeroed, TG_MEM_ZERO};
    CHECK_REFUSED(tg_alloc(disk, 8, &zeroed, &refused), "TG_MEM_ZERO");
    CHECK_CONTENTS(allocate_on(disk, 8, 0), "01234567", 8);
    CHECK_EQ(first_byte_of(describe(file).native), '0');
}

CASE(a_missing_file_is_not_found_when_used_rather_than_when_opened, FILES) {
    const char *path = new_file("", 0);
    CHECK(delete_file(path));
    tg_device *disk = open_device(formatted("DISK:%s", path));
    tg_buffer *buffer;
    tg_device_info info = {.struct_size = sizeof info};
    CHECK_ERROR(tg_alloc(disk, 1, NULL, &buffer), TG_ERROR_NOT_FOUND, path);
    CHECK_ERROR(tg_device_query(disk, &info), TG_ERROR_NOT_FOUND, path);
    write_at(path, 0, "here", 4);
    CHECK_OK(tg_device_query(disk, &info));
    CHECK_EQ(info.memory_size, 4);
    CHECK_TEXT(info.kind, "DISK");
    CHECK_EQ(info.native_language, 0);
    CHECK_CONTENTS(allocate_on(disk, 4, 0), "here", 4);
}

CASE(a_tensor_is_found_by_name_and_copied_to_the_device, FILES) {
    const char header[] = "{\"a\":{\"dtype\":\"U8\",\"shape\":[],\"data_offsets\":[0,1]},"
                          "\"b\":{\"dtype\":\"F16\",\"shape\":[1,3],\"data_offsets\":[1,7]}}";
    const uint64_t length = strlen(header);
    char *bytes = formatted("........%sabbccdd", header);
    memcpy(bytes, &length, sizeof length);
    tg_tensors *tensors;
    CHECK_OK(tg_tensors_open(new_file(bytes, 8 + length + 7), &tensors));
    size_t index;
    tg_tensors_info model = {.struct_size = sizeof model};
    CHECK_OK(tg_tensors_query(tensors, &model));
    CHECK(model.count == 2 && model.metadata_count == 0 && model.size == 7);
    CHECK_STATUS(tg_tensors_find(tensors, "c", &index), TG_ERROR_NOT_FOUND);
    CHECK_OK(tg_tensors_find(tensors, "b", &index));
    tg_tensor_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_tensors_describe(tensors, index, &info));
    CHECK(info.dtype == TG_DTYPE_F16 && info.size == 6 && info.rank == 2 && info.shape[1] == 3);
    tg_buffer *view, *to = zeros(6);
    CHECK_REFUSED(tg_tensors_view(tensors, model.count, &view), "no tensor 2");
    CHECK_OK(tg_tensors_view(tensors, index, &view));
    CHECK_OK(tg_tensors_free(tensors));
    CHECK_OK(tg_copy(NULL, to, 0, own_buffer(view), 0, 6));
    CHECK_CONTENTS(to, "bbccdd", 6);
}
