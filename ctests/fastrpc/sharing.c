// All DSP devices in a process share one session, which must survive a closed device and a fork.

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

CASE(a_kernel_that_never_ends_is_stopped_once_its_device_is_closed, ANY_DEVICE) {
    open_tested_device();
    tg_kernel *add = kernel_on(device, "add");
    const struct separate_dsp stuck = open_separate_dsp("add_and_hang");
    const uint64_t before = dsp_sim_counts().runs;
    CHECK_OK(launch_with(NULL, stuck.kernel, stuck.total, 1));
    while (dsp_sim_counts().runs == before) {
        usleep(1000);
    }
    close_separate_dsp(stuck);
    tg_buffer *total = zeros(4);
    CHECK_OK(launch_with(default_queue, add, total, 3));
    CHECK_EQ(first_i32(total), 3);
}

static int open_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        count += fcntl(descriptor, F_GETFD) >= 0;
    }
    return count;
}

// When the last copy of the driver's descriptor is closed, the driver ends the session of the
// process that opened it. So a forked child must close its copy at once.
CASE(a_forked_child_closes_the_driver_and_the_parent_keeps_its_session, ANY_DEVICE) {
    open_tested_device();
    check_dsp_works();
    const uint64_t before = dsp_sim_counts().sessions;
    const int in_parent = open_descriptors();
    const pid_t child = fork();
    if (!child) {
        _exit(open_descriptors() != in_parent - 1);
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    check_dsp_works();
    CHECK_EQ(dsp_sim_counts().sessions, before);
}
