// Prints what libtgrt finds in a model, as JSON whose strings and bytes are in hexadecimal.
// Usage: dump PATH [DEVICE [cancel]]. With no device the tensors are views of their files.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tgrt.h>

// Of a larger tensor, only this many of the last bytes are printed.
enum { MAX_BYTES = 1 << 20 };

static void check(tg_status status) {
    if (status != TG_OK) {
        fprintf(stderr, "%s: %s\n", tg_status_name(status), tg_last_error());
        exit(1);
    }
}

static void print_hex(const char *key, const char *bytes, size_t size) {
    printf("\"%s\":\"", key);
    for (size_t i = 0; i < size; i++)
        printf("%02x", (unsigned char)bytes[i]);
    printf("\",");
}

static void print_tensor(tg_tensors *tensors, size_t index) {
    static char bytes[MAX_BYTES];
    tg_tensor_info info = {.struct_size = sizeof info};
    tg_buffer_info place = {.struct_size = sizeof place};
    tg_buffer *view;
    check(tg_tensors_describe(tensors, index, &info));
    check(tg_tensors_view(tensors, index, &view));
    check(tg_buffer_query(view, &place));
    size_t size = info.size < MAX_BYTES ? info.size : MAX_BYTES;
    check(tg_read(view, info.size - size, bytes, size));
    check(tg_free(view));
    printf("%s{", index ? "," : "");
    print_hex("name", info.name, info.name_size + 1);
    print_hex("data", bytes, size);
    printf("\"dtype\":%" PRIu32 ",\"shape\":[", info.dtype);
    for (size_t axis = 0; axis < info.rank; axis++)
        printf("%s%" PRIu64, axis ? "," : "", info.shape[axis]);
    printf("],\"address\":%" PRIu64 "}",
           place.device_address ? place.device_address : place.offset);
}

static void print_entry(tg_tensors *tensors, size_t index) {
    tg_metadata_info info = {.struct_size = sizeof info};
    check(tg_tensors_metadata(tensors, index, &info));
    printf("%s{", index ? "," : "");
    print_hex("key", info.key, info.key_size + 1);
    print_hex("value", info.value, info.value_size + 1);
    printf("\"json\":%d}", info.flags == TG_METADATA_JSON);
}

static void print_model(tg_tensors *tensors) {
    tg_tensors_info info = {.struct_size = sizeof info};
    check(tg_tensors_query(tensors, &info));
    printf("\"tensors\":[");
    for (size_t i = 0; i < info.count; i++)
        print_tensor(tensors, i);
    printf("],\"metadata\":[");
    for (size_t i = 0; i < info.metadata_count; i++)
        print_entry(tensors, i);
    printf("],\"size\":%" PRIu64, info.size);
}

static tg_pool_info pool_of(tg_device *device) {
    tg_pool_info pool = {.struct_size = sizeof pool};
    check(tg_pool_query(device, &pool));
    return pool;
}

typedef struct {
    int cancel;
    uint64_t done, total;
} Progress;

static tg_status note(void *user, uint64_t done, uint64_t total) {
    Progress *progress = user;
    progress->done = done;
    progress->total = total;
    return progress->cancel && done > 0 ? TG_ERROR_CANCELLED : TG_OK;
}

static void print_load(const char *path, const char *name, int cancel) {
    tg_device *device;
    check(tg_device_open(name, &device));
    Progress progress = {.cancel = cancel};
    tg_load_options options = {.struct_size = sizeof options, .progress = note, .user = &progress};
    // A first load leaves tg_load's staging memory in the pool. What the second adds is its own.
    tg_tensors *tensors = NULL;
    if (tg_tensors_load(device, path, NULL, &tensors) == TG_OK)
        check(tg_tensors_free(tensors));
    tg_pool_info before = pool_of(device);
    tensors = NULL;
    tg_status status = tg_tensors_load(device, path, &options, &tensors);
    tg_pool_info loaded = pool_of(device);
    if (tensors)
        print_model(tensors);
    else
        printf("\"error\":\"%s\"", tg_status_name(status));
    check(tg_tensors_free(tensors));
    tg_pool_info freed = pool_of(device);
    printf(",\"progress\":[%" PRIu64 ",%" PRIu64 "],\"allocations\":%" PRIu64 ",\"used\":%" PRIu64
           ",\"left\":%" PRIu64,
           progress.done, progress.total, loaded.misses - before.misses, loaded.used_bytes,
           freed.used_bytes + freed.cached_bytes - before.cached_bytes);
    check(tg_device_close(device));
}

int main(int argc, char **argv) {
    printf("{");
    if (argc > 2) {
        print_load(argv[1], argv[2], argc > 3);
    } else {
        tg_tensors *tensors;
        check(tg_tensors_open(argv[1], &tensors));
        print_model(tensors);
        check(tg_tensors_free(tensors));
    }
    printf("}\n");
    return 0;
}
