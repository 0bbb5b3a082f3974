// Violates the driver's contract on purpose, to check that the stand-in detects violations.

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "embed.h"
#include "host.h"

EMBED_TEXT(violations_source, "kernels/violations.c");

CASE(violations_by_a_kernel_fail_its_call, VIOLATIONS) {
    open_tested_device();
    tg_buffer *word = zeros(128);
    const char *entries[] = {"map_another", "unmap_a_part", "vote_for_nothing"};
    for (size_t i = 0; i < COUNT(entries); i++) {
        tg_kernel *kernel;
        CHECK_OK(tg_compile(device, violations_source, entries[i], NULL, &kernel));
        CHECK_OK(launch_with(default_queue, own_kernel(kernel), word, describe(word).native));
        CHECK_STATUS(tg_queue_sync(default_queue), TG_ERROR_IO);
        CHECK_OK(tg_queue_reset(default_queue));
    }
}

CASE(violations_by_the_host_fail_their_ioctls, VIOLATIONS) {
    const int ion = open("/dev/ion", O_CLOEXEC), driver = open("/dev/adsprpc-smd", O_CLOEXEC);
    CHECK_EQ(ioctl(ion, ION_FREE, &(int32_t){0}), -1);
    CHECK_EQ(ioctl(driver, RPC_INVOKE, &(struct invoke){LISTENER, LISTEN, NULL}), -1);
    CHECK(!close(ion) && !close(driver));
}
