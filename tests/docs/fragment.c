// The program in which a C fragment of the manual runs. It gives the fragment `check`, an open
// `device`, and the text of the page's most recent kernel as `source`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tgrt.h>

static void check(tg_status status) {
    if (status != TG_OK) {
        fprintf(stderr, "%s: %s\n", tg_status_name(status), tg_last_error());
        exit(1);
    }
}

// A fragment's `given:` comment uses these helpers to create the objects that it assumes.
tg_buffer *zeros(tg_device *device, size_t size) {
    tg_alloc_options options = {sizeof options, TG_MEM_ZERO};
    tg_buffer *buffer;
    check(tg_alloc(device, size, &options, &buffer));
    return buffer;
}

tg_kernel *compiled(tg_device *device, const char *source, const char *entry) {
    tg_kernel *kernel;
    check(tg_compile(device, source, entry, NULL, &kernel));
    return kernel;
}

void save(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) {
        perror(path);
        exit(1);
    }
}

int main(void) {
    const char *source = getenv("KERNEL_SOURCE");
    tg_device *device;
    (void)source;
    check(tg_device_open(NULL, &device));
#include "fragment.inc"
    check(tg_sync(device));
    return 0;
}
