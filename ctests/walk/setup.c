#include "setup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process.h"
#include "walk.h"

struct base_device bases[MAX_BASES];
unsigned base_count;
struct files files;

static const char *shared_memory;
static int initial_descriptors;

// A freed object is destroyed only after the work that uses it has run, so these checks poll for a
// minute.
#define CHECK_SOON(condition)                                                                      \
    for (unsigned polls = 0; !(condition); usleep(10000)) {                                        \
        if (++polls == 6000) {                                                                     \
            FAIL("%s is still false", #condition);                                                 \
        }                                                                                          \
    }

static void name_files(void) {
    for (unsigned i = 0; i < DATA_FILES; i++) {
        files.data_devices[i] = formatted("DISK:%s-%u", fixture_path("data"), i);
    }
    files.missing = fixture_path("missing/file");
    files.missing_device = formatted("DISK:%s", files.missing);
    files.trace = fixture_path("trace.json");
    CHECK_EQ(mkdir(files.folder = fixture_path("empty"), 0700), 0);
    // Only shared memory can be unlinked. It is named after the folder, which is unique.
    char *folder = formatted("%s", fixture_path(""));
    folder[strlen(folder) - 1] = '\0';
    shared_memory = strrchr(folder, '/');
    files.shared_memory_device = formatted("DISK:shm:%s", shared_memory);
}

static void remove_shared_memory(void) { shm_unlink(shared_memory); }

// Listing devices would load the other drivers, whose leaks and descriptors are their own.
static void hide_other_drivers(char *const *device_names, unsigned count) {
    const char *const kinds[] = {"CL", "CUDA", "HIP", "LLVM"};
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        bool is_named = false;
        for (unsigned i = 0; i < count; i++) {
            is_named |= strncasecmp(device_names[i], kinds[kind], strlen(kinds[kind])) == 0;
        }
        if (!is_named) {
            CHECK_OK(tg_configure(formatted("TGRT_%s_LIB", kinds[kind]), files.missing));
        }
    }
}

static void open_base_device(struct base_device *base, const char *name) {
    if (!open_test_device(name, &base->under_test)) {
        FAIL("%s", tg_last_error());
    }
    const struct test_device *under_test = &base->under_test;
    const tg_alloc_options zeroed = {sizeof zeroed, TG_MEM_ZERO};
    tg_queue_info queue = {.struct_size = sizeof queue};
    tg_buffer_info buffer = {.struct_size = sizeof buffer};
    CHECK_OK(tg_queue_create(under_test->device, &base->queue));
    CHECK_OK(tg_queue_query(base->queue, &queue));
    CHECK_OK(tg_alloc(under_test->device, BASE_BUFFER_BYTES, &zeroed, &base->buffer));
    CHECK_OK(tg_buffer_query(base->buffer, &buffer));
    base->native_queue = queue.native;
    base->native_buffer = buffer.native;
    CHECK_OK(tg_alloc(under_test->device, under_test->code.size, NULL, &base->code));
    CHECK_OK(tg_write(base->code, 0, under_test->code.bytes, under_test->code.size));
}

void set_up(char *const *device_names, unsigned count) {
    CHECK(count <= MAX_BASES);
    make_fixture_folder("walk");
    name_files();
    atexit(remove_shared_memory);
    hide_other_drivers(device_names, count);
    CHECK_OK(tg_configure("TGRT_DEVICE", device_names[0]));
    for (; base_count < count; base_count++) {
        open_base_device(&bases[base_count], device_names[base_count]);
    }
    initial_descriptors = count_entries("/proc/self/fd");
}

static uint64_t used_bytes(tg_device *device) {
    tg_pool_info pool = {.struct_size = sizeof pool};
    CHECK_OK(tg_pool_query(device, &pool));
    return pool.used_bytes;
}

void free_all_objects(void) {
    struct object objects[MAX_OBJECTS];
    for (enum kind kind = DEVICE + 1; kind < KINDS; kind++) {
        for (unsigned count = list_objects(kind, objects); count--;) {
            discard(objects[count]);
        }
    }
    for (unsigned count = list_objects(DEVICE, objects); count--;) {
        CALL(tg_sync, use(objects[count]));
        CHECK_SOON(used_bytes(objects[count].handle) == 0);
        discard(objects[count]);
    }
    check_each_was_freed_once();
    CHECK_SOON(pending_callbacks == 0);
    CHECK_SOON(pending_releases == 0);
}

void tear_down(void) {
    CHECK_OK(tg_configure("TGRT_TRACE", ""));
    CHECK_SOON(count_entries("/proc/self/fd") <= initial_descriptors);
    // Closed devices may still be using the base devices' streams.
    wait_for_idle_threads();
    for (struct base_device *base = bases; base < bases + base_count; base++) {
        CHECK_OK(tg_queue_free(base->queue));
        CHECK_OK(tg_free(base->buffer));
        CHECK_OK(tg_free(base->code));
        close_test_device(&base->under_test);
    }
    wait_for_idle_threads();
    remove_fixture_folder();
}
