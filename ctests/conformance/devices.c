// Listing, naming and describing devices, and the independence of two opens of one device.

#include <ctype.h>

#include "harness.h"

static tg_device_info info_of(tg_device *opened) {
    tg_device_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_device_query(opened, &info));
    return info;
}

static const char *canonical_name(const char *name) { return info_of(open_device(name)).name; }

CASE(a_device_describes_itself, ANY_DEVICE) {
    const tg_device_info info = info_of(device);
    CHECK_EQ(strncmp(info.name, info.kind, strlen(info.kind)), 0);
    CHECK(*info.kind && *info.description);
    CHECK(0 < info.max_buffer_size && info.max_buffer_size <= info.memory_size);
    CHECK_EQ(info.alignment & (info.alignment - 1), 0);
    CHECK_TEXT(canonical_name(info.name), info.name);
}

CASE(a_device_that_runs_kernels_states_their_limits, KERNELS) {
    const tg_device_info info = info_of(device);
    CHECK(*info.architecture);
    CHECK(info.languages >> info.native_language & 1);
    CHECK(info.compute_units > 0 && info.max_arguments > 0 && info.max_local_size > 0);
    CHECK(info.max_groups[0] > 0 && info.max_groups[1] > 0 && info.max_groups[2] > 0);
}

CASE(every_listed_device_opens_under_its_name, ANY_DEVICE) {
    const char *const *names;
    size_t count;
    CHECK_OK(tg_device_list(&names, &count));
    int cpus = 0;
    for (size_t i = 0; i < count; i++) {
        CHECK_TEXT(canonical_name(names[i]), names[i]);
        cpus += !strcmp(names[i], "CPU");
    }
    CHECK_EQ(cpus, 1);
}

CASE(the_kind_in_a_name_ignores_case_and_has_aliases, ANY_DEVICE) {
    char *lower = formatted("%s", device_name);
    for (char *letter = lower; *letter && *letter != ':'; letter++) {
        *letter = tolower(*letter);
    }
    CHECK_TEXT(canonical_name(lower), device_info.name);
    CHECK_TEXT(canonical_name("Clang"), "CPU");
    CHECK_TEXT(canonical_name("CPU:0"), "CPU");
}

CASE(auto_is_a_real_gpu_or_else_the_cpu, ANY_DEVICE) {
    const uint32_t kind = TG_DEVICE_GPU | TG_DEVICE_SIMULATED;
    const tg_device_info chosen = info_of(open_device("AUTO"));
    if ((chosen.flags & kind) != TG_DEVICE_GPU) {
        CHECK_TEXT(chosen.name, "CPU");
        CHECK((device_info.flags & kind) != TG_DEVICE_GPU);
    }
}

CASE(a_bad_name_is_refused_and_a_missing_device_is_unavailable, ANY_DEVICE) {
    tg_device *opened;
    CHECK_REFUSED(tg_device_open("ABACUS", &opened), "ABACUS", "CPU");
    CHECK_REFUSED(tg_device_open("", &opened), "CPU");
    CHECK_REFUSED(tg_device_open("CPU:first", &opened), "first");
    CHECK_REFUSED(tg_device_open("CPU:-1", &opened), "-1");
    if (device_has(FILES)) {
        CHECK_REFUSED(tg_device_open("DISK:", &opened), "path");
    }
    const char *missing = formatted("%s:999", device_info.kind);
    CHECK_ERROR(tg_device_open(missing, &opened), TG_ERROR_UNAVAILABLE, missing);
}

CASE(no_name_means_the_configured_device_or_else_the_cpu, ANY_DEVICE) {
    if (device_has(FILES)) {
        const char *file = formatted("DISK:%s", new_file("", 0));
        configure("TGRT_DEVICE", file);
        CHECK_TEXT(canonical_name(NULL), file);
    }
    configure("TGRT_DEVICE", "ABACUS");
    tg_device *opened;
    CHECK_REFUSED(tg_device_open(NULL, &opened), "TGRT_DEVICE", "ABACUS");
    configure("TGRT_DEVICE", "");
    CHECK_TEXT(canonical_name(NULL), "CPU");
}

CASE(a_bad_setting_is_refused_and_changes_nothing, ANY_DEVICE) {
    tg_device *cpu = open_device("CPU");
    configure("TGRT_THREADS", "3");
    CHECK_REFUSED(tg_configure("TGRT_THREADS", "many"), "TGRT_THREADS", "many");
    CHECK_REFUSED(tg_configure("TGRT_THREADS", "1025"), "TGRT_THREADS", "1024");
    CHECK_REFUSED(tg_configure("TGRT_THREDS", "2"), "TGRT_THREDS", "TGRT_THREADS");
    CHECK_REFUSED(tg_configure(NULL, "2"), "NULL");
    CHECK_EQ(info_of(cpu).compute_units, 3);
}

CASE(each_open_has_its_own_pool, ANY_DEVICE) {
    tg_device *other = open_device(device_name);
    CHECK_OK(tg_free(zeros(4 * KIB)));
    allocate_on(other, 4 * KIB, 0);
    CHECK_OK(tg_pool_set_limit(other, 0));
    CHECK_EQ(pool_state().cached_bytes, 4 * KIB);
    CHECK_EQ(pool_state().used_bytes, 0);
}

CASE(an_open_that_blocks_fails_or_closes_does_not_disturb_another, KERNELS) {
    tg_device *other = open_device(device_name);
    tg_buffer *number = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_signal *blocker = block_queue(queue_of(other));
    queue_failure(queue_of(other));
    CHECK_OK(launch_with(NULL, append, number, 1));
    CHECK_OK(tg_sync(device));
    unblock(blocker);
    CHECK_STATUS(tg_sync(other), TG_ERROR_IO);
    CHECK_OK(launch_with(NULL, append, number, 2));
    CHECK_OK(tg_device_close(other));
    CHECK_OK(launch_with(NULL, append, number, 3));
    CHECK_EQ(first_i32(number), 123);
}

CASE(a_kernel_or_graph_is_refused_by_a_queue_of_another_open, KERNELS) {
    tg_device *other = open_device(device_name);
    CHECK_REFUSED(tg_launch(queue_of(other), new_kernel("nothing"), NULL, NULL, 0),
                  "another device");
    CHECK_REFUSED(tg_graph_launch(queue_of(other), end_recording(new_recorder()), NULL, 0),
                  "another device");
    tg_kernel *foreign = compile_on(other, arithmetic_kernels, "nothing");
    CHECK_REFUSED(tg_launch(new_recorder(), foreign, NULL, NULL, 0), "another device");
}
