// Steps for the library as a whole, for devices and for their pools.

#include <stdlib.h>
#include <string.h>

#include "walk.h"

STEP(tg_abi_version, 2, ANYWHERE) {
    CHECK_EQ(tg_abi_version(), TG_ABI_VERSION);
    count_call((void (*)(void))tg_abi_version);
}

STEP(tg_status_name, 5, ANYWHERE) {
    CHECK(strlen(tg_status_name((tg_status)code_or_junk(random_below(13)))) > 0);
    count_call((void (*)(void))tg_status_name);
}

STEP(tg_last_error, 5, ANYWHERE) {
    CHECK(strlen(tg_last_error()) < 1 << 20);
    count_call((void (*)(void))tg_last_error);
}

STEP(tg_configure, 6, ANYWHERE) {
    if (one_in(4)) {
        CALL(tg_configure, "TGRT_TRACE", ONE_OF(const char *, files.trace, files.folder, "", NULL));
        return;
    }
    const char *name = ONE_OF(const char *, "TGRT_THREADS", "TGRT_POOL_LIMIT", "TGRT_DIRECT_READS");
    const char *value =
        ONE_OF(const char *, NULL, "0", "1", "2", "4", "1M", "-1", "99999999999999999999");
    CALL(tg_configure, name_or_junk(name), name_or_junk(value));
}

static void check_log_message(void *user, uint32_t level, const char *message) {
    if (level < TG_LOG_ERROR || level > (uintptr_t)user || strlen(message) == 0) {
        abort();
    }
}

STEP(tg_set_log_callback, 3, ANYWHERE) {
    const uint32_t level = code_or_junk(TG_LOG_ERROR + random_below(TG_LOG_DEBUG));
    CALL(tg_set_log_callback, level, one_in(2) ? check_log_message : NULL,
         (void *)(uintptr_t)level);
}

STEP(tg_device_list, 1, ANYWHERE) {
    const char *const *names;
    if (should_run_slow_step((void (*)(void))tg_device_list) &&
        CALL(tg_device_list, should_corrupt() ? NULL : &names, out(sizeof(size_t)))) {
        for (size_t i = 0; i < *(const size_t *)result(); i++) {
            CHECK(strlen(names[i]) > 0);
        }
    }
}

static void share_default_queue(struct object device, tg_queue *queue) {
    share((struct object){.handle = queue,
                          .kind = QUEUE,
                          .traits = IS_DEFAULT,
                          .device = device.handle,
                          .base = device.base});
}

static void share_new_device(unsigned base, unsigned traits) {
    struct object device = made_from((struct object){.base = base}, DEVICE);
    device.device = device.handle;
    device.traits = traits;
    CHECK(CALL(tg_device_queue, use(device), &device.queue));
    share(device);
    share_default_queue(device, device.queue);
}

static const char *any_disk(void) {
    return ONE_OF(const char *, files.data_devices[random_below(DATA_FILES)], files.data_devices[0],
                  files.shared_memory_device, files.missing_device);
}

STEP(tg_device_open, 10, ANYWHERE) {
    const unsigned base = random_below(base_count);
    if (should_corrupt()) {
        const char *name = ONE_OF(const char *, "DISK", "DISK:", "DISK:shm:", "CPU:7", "CPU:-1",
                                  "CPU:99999999999999999999", ":", "\xff", "NONE");
        CHECK(!CALL(tg_device_open, name, NEW_HANDLE));
    } else if (one_in(3)) {
        if (CALL(tg_device_open, any_disk(), NEW_HANDLE)) {
            share_new_device(base, IS_DISK);
        }
    } else {
        // TGRT_DEVICE names the first base device.
        const char *name = base == 0 && one_in(2) ? NULL : bases[base].under_test.name;
        if (CALL(tg_device_open, name, NEW_HANDLE)) {
            share_new_device(base, RUNS_KERNELS);
        }
    }
}

STEP(tg_device_adopt, 3, "CL") {
    const unsigned base = random_below(base_count);
    const tg_device_info *info = &bases[base].under_test.info;
    if (CALL(tg_device_adopt, name_or_junk(info->kind), info->native_context, info->native_device,
             NEW_HANDLE)) {
        share_new_device(base, RUNS_KERNELS);
    }
}

STEP(tg_device_close, 3, ANYWHERE) { discard(any(DEVICE)); }

STEP(tg_device_query, 60, ANYWHERE) {
    CALL(tg_device_query, use(any(DEVICE)), INFO(tg_device_info));
}

STEP(tg_device_queue, 60, ANYWHERE) {
    const struct object device = any(DEVICE);
    if (CALL(tg_device_queue, use(device), NEW_HANDLE)) {
        CHECK(new_handle() == device.queue);
        share_default_queue(device, device.queue);
    }
}

STEP(tg_sync, 40, ANYWHERE) { CALL(tg_sync, use(any(DEVICE))); }

STEP(tg_sync_timeout, 40, ANYWHERE) { CALL(tg_sync_timeout, use(any(DEVICE)), brief_timeout()); }

STEP(tg_device_unlink, 10, ANYWHERE) { CALL(tg_device_unlink, use(any(DEVICE))); }

STEP(tg_pool_query, 60, ANYWHERE) { CALL(tg_pool_query, use(any(DEVICE)), INFO(tg_pool_info)); }

STEP(tg_pool_trim, 30, ANYWHERE) { CALL(tg_pool_trim, use(any(DEVICE)), size_or_huge(any_size())); }

STEP(tg_pool_set_limit, 20, ANYWHERE) {
    CALL(tg_pool_set_limit, use(any(DEVICE)), size_or_huge(any_size() * 64));
}
