// Scenarios on files: DISK, shared memory, loads, safetensors and bundles.

#include <fcntl.h>
#include <unistd.h>

#include "scenario.h"

// Large enough that a load uses direct reads.
#define LOAD_SIZE (4 * MIB + 4 * KIB)

enum { OLD_WEIGHT = 1, NEW_WEIGHT = 2 };

static const char manifest[] =
    "{\"modules\": [{\"binaries\": [0]}], \"tensors\": ["
    "{\"name\": \"y\", \"role\": \"output\", \"function\": 0, \"dtype\": \"I32\"},"
    "{\"name\": \"w\", \"role\": \"weight\", \"dtype\": \"I32\", \"data\": 1},"
    "{\"name\": \"s\", \"role\": \"state\", \"dtype\": \"I32\", \"data\": 1}],"
    "\"functions\": [{\"name\": \"run\", \"commands\": ["
    "{\"copy\": {\"to\": [0, 0], \"from\": [1, 0], \"size\": 4}},"
    "{\"launch\": {\"module\": 0, \"entry\": \"append_digit\", \"groups\": [1],"
    "\"args\": [{\"tensor\": [0, 0]}, {\"i32\": 0}]}}]}]}";

void write_whole_file(const char *path, const void *bytes, size_t size) {
    const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    CHECK_EQ(write(file, bytes, size), size);
    CHECK_EQ(close(file), 0);
}

static void write_and_map(tg_device *disk) {
    const size_t size = 64 * KIB + 1;
    const unsigned char *bytes = random_bytes(size, 4);
    tg_buffer *file = allocate_on(disk, size, TG_MEM_WRITE_FILE), *mapped;
    CHECK_OK(tg_write(file, 0, bytes, 100));
    CHECK_OK(tg_copy(NULL, file, 100, upload(bytes, size), 100, size - 100));
    CHECK_OK(tg_sync(disk));
    CHECK_CONTENTS(file, bytes, size);
    const tg_map_options options = {sizeof options, TG_MAP_PREFAULT};
    CHECK_OK(tg_map(device, file, &options, &mapped));
    CHECK_CONTENTS(own_buffer(mapped), bytes, size);
}

void remove_file(void) { unlink("data"); }

void write_file(void) { write_and_map(open_device("DISK:data")); }

static const char *shared_name(void) { return formatted("tgrt-faults-%d", getpid()); }

void share_memory(void) {
    tg_device *shared = open_device(formatted("DISK:shm:%s", shared_name()));
    write_and_map(shared);
    CHECK_OK(tg_device_unlink(shared));
}

void unlink_memory(bool succeeded) {
    const bool was_there = !unlink(formatted("/dev/shm/%s", shared_name()));
    CHECK(!succeeded || !was_there);
}

void make_cold_file(void) {
    if (access("cold", F_OK)) {
        write_whole_file("cold", random_bytes(LOAD_SIZE, 5), LOAD_SIZE);
    }
    const int file = open("cold", O_RDONLY | O_CLOEXEC);
    CHECK(!fdatasync(file) && !posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) && !close(file));
}

void load_file(void) {
    // The first piece can be read straight into place, and the second cannot.
    const size_t first = 2 * MIB, second = LOAD_SIZE - first - 1;
    tg_buffer *file = file_buffer("cold", LOAD_SIZE), *loaded = zeros(LOAD_SIZE);
    const tg_load_item items[] = {{loaded, 0, file, 0, first},
                                  {loaded, first, file, first + 1, second}};
    CHECK_OK(tg_load(items, COUNT(items), NULL));
    unsigned char *expected = random_bytes(LOAD_SIZE, 5);
    memmove(expected + first, expected + first + 1, second);
    CHECK_CONTENTS(loaded, expected, first + second);
}

void make_tensors(void) {
    static const char shard[] =
        "\x35\0\0\0\0\0\0\0"
        "{\"w\":{\"dtype\":\"U8\",\"shape\":[4],\"data_offsets\":[0,4]}}abcd";
    static const char index[] = "{\"weight_map\": {\"w\": \"shard.safetensors\"}}";
    write_whole_file("shard.safetensors", shard, sizeof shard - 1);
    write_whole_file("model.safetensors.index.json", index, sizeof index - 1);
}

static void check_tensors(tg_tensors *tensors) {
    own_tensors(tensors);
    tg_buffer *view;
    CHECK_OK(tg_tensors_view(tensors, 0, &view));
    CHECK_CONTENTS(own_buffer(view), "abcd", 4);
}

void load_tensors(void) {
    tg_tensors *tensors;
    CHECK_OK(tg_tensors_open("shard.safetensors", &tensors));
    check_tensors(tensors);
    CHECK_OK(tg_tensors_load(device, ".", NULL, &tensors));
    check_tensors(tensors);
}

static void write_bundle_with(int32_t weight) {
    tg_buffer *blobs[] = {upload(baseline->binary, baseline->binary_size), upload(&weight, 4)};
    CHECK_OK(tg_bundle_write("model.tgrt", manifest, blobs, COUNT(blobs)));
}

// After the first run, this only links the saved file into place, so that the scenario is the first
// use of libtgrt in its process.
void write_old_bundle(void) {
    if (!baseline->binary_size) {
        device = open_device(device_name), dialect = find_dialect(TG_LANG_C);
        stored_kernel("append_digit");
        write_bundle_with(OLD_WEIGHT);
        CHECK_EQ(link("model.tgrt", "old.tgrt"), 0);
    }
    unlink("model.tgrt");
    CHECK_EQ(link("old.tgrt", "model.tgrt"), 0);
}

void write_bundle(void) { write_bundle_with(NEW_WEIGHT); }

static int32_t weight_in_bundle(void) {
    tg_bundle *bundle;
    tg_buffer *output;
    CHECK_OK(tg_bundle_load(device, "model.tgrt", NULL, &bundle));
    tg_instance *instance = new_instance(own_bundle(bundle));
    CHECK_OK(tg_instance_run(NULL, instance, "run"));
    CHECK_OK(tg_instance_reset(NULL, instance));
    CHECK_OK(tg_instance_buffer(instance, "run", "y", &output));
    // The bundle appends the digit 0 to its weight.
    return first_i32(own_buffer(output)) / 10;
}

void run_bundle(void) { CHECK_EQ(weight_in_bundle(), OLD_WEIGHT); }

void check_bundle(bool succeeded) {
    device = open_device(device_name);
    const int32_t weight = weight_in_bundle();
    CHECK(weight == NEW_WEIGHT || (weight == OLD_WEIGHT && !succeeded));
}
