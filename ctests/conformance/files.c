// Copies between every two devices, files among them, and batches of them with `tg_load`.
//
// CONFORMANCE_PEERS is a space-separated list of more devices to copy between.
// CONFORMANCE_DIRECT=1 states that this machine supports direct reads, and makes the cases require
// them.

#include <stdlib.h>

#include "harness.h"

// Enough for direct reads, and for staging in more than one piece.
#define SIZE (4 * MIB + 4099)

// One side of a copy. `path` is NULL unless it is a file.
struct side {
    const char *name, *path;
    tg_device *device;
    tg_buffer *buffer;
};

static struct side new_side(const char *name, const void *bytes, size_t size) {
    struct side side = {.name = name, .path = strcmp(name, "DISK") ? NULL : new_file("", 0)};
    side.device = open_device(side.path ? formatted("DISK:%s", side.path) : name);
    side.buffer = allocate_on(side.device, size, side.path ? TG_MEM_WRITE_FILE : 0);
    CHECK_OK(tg_write(side.buffer, 0, bytes, size));
    return side;
}

static void make_cold(struct side side) {
    CHECK_OK(tg_sync(side.device));
    evict_from_page_cache(describe(side.buffer).native);
}

enum method { ON_NO_QUEUE, ON_THE_SOURCES_QUEUE, IN_A_GRAPH, IN_A_LOAD, METHODS };

static void copy_by(enum method method, struct side to, struct side from, tg_load_item item) {
    tg_queue *queue = method == ON_THE_SOURCES_QUEUE ? queue_of(from.device) : NULL;
    if (method == IN_A_LOAD) {
        CHECK_OK(tg_load(&item, 1, NULL));
        return;
    }
    if (method == IN_A_GRAPH) {
        CHECK_OK(tg_graph_begin(to.device, &queue));
    }
    CHECK_OK(tg_copy(queue, item.dst, item.dst_offset, item.src, item.src_offset, item.size));
    if (method == IN_A_GRAPH) {
        CHECK_OK(tg_graph_launch(NULL, end_recording(queue), NULL, 0));
    } else if (queue) {
        CHECK_OK(tg_queue_sync(queue));
    }
}

// Copies between two sides by every method. If the source is a file, repeats that with the file
// evicted from the page cache. `bytes` is the contents of `from`, and `expected` tracks the
// contents of `to`. Each copy uses different offsets, so a copy that does nothing cannot pass
// because of the previous copy.
static void check_pair(struct side to, unsigned char *expected, struct side from,
                       const unsigned char *bytes, unsigned char *read_back) {
    for (size_t copy_index = 0; copy_index < (from.path ? 2 * METHODS : METHODS); copy_index++) {
        const tg_load_item item = {to.buffer, 2 * copy_index + 1, from.buffer, 3 * copy_index,
                                   SIZE - 99};
        if (copy_index >= METHODS) {
            make_cold(from);
        }
        copy_by(copy_index % METHODS, to, from, item);
        memcpy(expected + item.dst_offset, bytes + item.src_offset, item.size);
        CHECK_OK(tg_read(to.buffer, 0, read_back, SIZE));
        if (memcmp(read_back, expected, SIZE)) {
            FAIL("copy %zu from %s to %s is wrong", copy_index, from.name, to.name);
        }
    }
}

CASE(copies_between_every_two_devices_are_exact_on_queues_in_graphs_and_in_loads, FILES) {
    const char *peers = getenv("CONFORMANCE_PEERS");
    char *names = formatted("%s DISK %s", device_name, peers ? peers : "");
    struct side sources[16];
    size_t count = 0;
    const unsigned char *bytes = random_bytes(SIZE + COUNT(sources), 1);
    for (char *name; (name = strtok(count ? NULL : names, " ")); count++) {
        CHECK(count < COUNT(sources));
        sources[count] = new_side(name, bytes + count, SIZE);
    }
    unsigned char *read_back = scratch(SIZE);
    for (size_t i = 0; i < count; i++) {
        unsigned char *expected = random_bytes(SIZE, 2);
        const struct side to = new_side(sources[i].name, expected, SIZE);
        for (size_t j = 0; j < count; j++) {
            check_pair(to, expected, sources[j], bytes + j, read_back);
        }
    }
}

CASE(a_file_longer_than_the_staging_ring_is_exact_warm_and_cold, FILES) {
    const size_t size = 36 * MIB + 5;
    const unsigned char *bytes = random_bytes(size + 3, 4);
    const struct side file = new_side("DISK", bytes, size + 3);
    tg_buffer *to = allocate_on(device, size, 0);
    CHECK_OK(tg_copy(NULL, to, 0, file.buffer, 0, size));
    CHECK_CONTENTS(to, bytes, size);
    make_cold(file);
    CHECK_OK(tg_copy(NULL, to, 0, file.buffer, 3, size));
    CHECK_CONTENTS(to, bytes + 3, size);
    if (getenv("CONFORMANCE_DIRECT")) {
        CHECK(cached_bytes(describe(file.buffer).native, size) < size / 4);
    }
}

CASE(a_copy_to_a_file_waits_for_the_device_and_is_in_the_file_after_a_sync, FILES) {
    const struct side file = new_side("DISK", "........", 8);
    tg_buffer *from = upload("old!", 4);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(tg_fill(NULL, from, 0, 4, "new!", 4));
    CHECK_OK(tg_copy(NULL, file.buffer, 3, from, 0, 4));
    CHECK_OK(tg_free(file.buffer));
    CHECK_STATUS(tg_sync_timeout(file.device, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    unblock(blocker);
    CHECK_OK(tg_sync(file.device));
    CHECK_CONTENTS(file_buffer(file.path, 8), "...new!.", 8);
}

CASE(each_replay_of_a_graph_reads_and_writes_its_files_again, FILES) {
    const struct side in = new_side("DISK", "....", 4), out = new_side("DISK", "....", 4);
    tg_buffer *middle = zeros(4);
    tg_queue *recorder = new_recorder();
    CHECK_OK(tg_copy(recorder, middle, 0, in.buffer, 0, 4));
    CHECK_OK(tg_copy(recorder, out.buffer, 0, middle, 0, 4));
    tg_graph *graph = end_recording(recorder);
    for (const char *text = "abcde"; strlen(text) >= 4; text++) {
        CHECK_OK(tg_write(in.buffer, 0, text, 4));
        CHECK_OK(tg_graph_launch(NULL, graph, NULL, 0));
        CHECK_OK(tg_sync(device));
        CHECK_CONTENTS(out.buffer, text, 4);
    }
}

struct progress {
    uint64_t done, total;
    tg_status return_status;
};

static tg_status record_progress(void *user, uint64_t done, uint64_t total) {
    struct progress *progress = user;
    progress->done = done;
    progress->total = total;
    return progress->return_status;
}

static tg_status load_with_progress(struct progress *progress, const tg_load_item *items,
                                    size_t count) {
    const tg_load_options options = {
        .struct_size = sizeof options, .progress = record_progress, .user = progress};
    return tg_load(items, count, &options);
}

CASE(a_load_follows_queued_work_and_reports_its_progress, FILES) {
    const struct side file = new_side("DISK", "........", 8);
    tg_buffer *to = zeros(8);
    CHECK_OK(tg_fill(NULL, file.buffer, 0, 8, "abcdefgh", 8));
    CHECK_OK(tg_fill(NULL, to, 0, 8, "-", 1));
    const tg_load_item items[] = {
        {to, 5, file.buffer, 0, 2}, {to, 8, file.buffer, 8, 0}, {to, 1, file.buffer, 5, 3}};
    struct progress progress = {0};
    CHECK_OK(load_with_progress(&progress, items, COUNT(items)));
    CHECK(progress.done == 5 && progress.total == 5);
    CHECK_CONTENTS(to, "-fgh-ab-", 8);
    CHECK_OK(tg_load(NULL, 0, NULL));
}

CASE(a_load_that_is_cancelled_or_fails_leaves_the_device_usable, FILES) {
    const unsigned char *bytes = random_bytes(SIZE, 3);
    const struct side file = new_side("DISK", bytes, SIZE);
    const tg_load_item item = {zeros(SIZE), 0, file.buffer, 0, SIZE};
    make_cold(file);
    struct progress progress = {.return_status = TG_ERROR_TIMEOUT};
    CHECK_STATUS(load_with_progress(&progress, &item, 1), TG_ERROR_TIMEOUT);
    CHECK_OK(tg_load(&item, 1, NULL));
    CHECK_CONTENTS(item.dst, bytes, SIZE);
    resize_file(file.path, SIZE / 2);
    CHECK_ERROR(tg_load(&item, 1, NULL), TG_ERROR_IO, file.path);
    CHECK_OK(tg_sync(device));
}

CASE(a_load_with_one_bad_item_copies_nothing, FILES) {
    tg_buffer *file = file_buffer(new_file("abcd", 4), 4), *to = upload("01234567", 8);
    const tg_load_item good = {to, 0, file, 0, 4};
    CHECK_REFUSED(tg_load((tg_load_item[]){good, {to, 0, file, 1, 4}}, 2, NULL), "4 bytes");
    CHECK_REFUSED(tg_load((tg_load_item[]){good, {to, SIZE_MAX, file, 0, 4}}, 2, NULL), "8 bytes");
    CHECK_REFUSED(tg_load((tg_load_item[]){good, {file, 0, to, 0, 4}}, 2, NULL), "read-only");
    CHECK_REFUSED(tg_load(NULL, 1, NULL), "NULL");
    CHECK_CONTENTS(to, "01234567", 8);
}
