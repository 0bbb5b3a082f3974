#include "process.h"

#include "cases.h"
#include "check.h"

static void restore_default(void *name) { CHECK_OK(tg_configure(name, NULL)); }

void configure(char *name, const char *value) {
    defer(restore_default, name);
    CHECK_OK(tg_configure(name, value));
}

bool has_disk_device(void) {
    tg_device *disk = NULL;
    const tg_status status = tg_device_open("DISK:unused", &disk);
    CHECK_OK(tg_device_close(disk));
    return status == TG_OK;
}
