// File descriptors: the application may close its standard streams, and its children must not
// inherit libtgrt's.

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "host.h"

enum { DESCRIPTORS_TO_CHECK = 256 };

// Opens every kind of object that can own a descriptor, and leaves them open.
static void hold_a_trace_a_file_and_code(void) {
    tg_device *disk;
    tg_buffer *file;
    CHECK_OK(tg_configure("TGRT_TRACE", "trace.json"));
    if (has_disk_device()) {
        CHECK_OK(tg_device_open("DISK:/bin/sh", &disk));
        CHECK_OK(tg_alloc(disk, 1, NULL, &file));
    }
    kernel(open_cpu(), "number");
}

static void work_with_no_standard_streams(void) {
    for (int fd = 0; fd < 3; fd++) {
        close(fd);
    }
    hold_a_trace_a_file_and_code();
    use_everything();
    // If libtgrt had reused one of these numbers, the application's next printf would write to
    // libtgrt's file.
    for (int fd = 0; fd < 3; fd++) {
        CHECK_EQ(fcntl(fd, F_GETFD), -1);
    }
}

CASE(the_host_may_close_its_standard_streams, FORKS) {
    check_in_child(work_with_no_standard_streams);
}

static int count_inheritable(void) {
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS_TO_CHECK; fd++) {
        count += fcntl(fd, F_GETFD) == 0;
    }
    return count;
}

static _Atomic bool finished;

static void work_or_watch(unsigned index, void *inheritable) {
    if (index == 0) {
        hold_a_trace_a_file_and_code();
        use_everything();
        finished = true;
    }
    // Another thread of the application could start a child at any moment, even during a compile.
    do {
        CHECK_EQ(count_inheritable(), *(int *)inheritable);
        usleep(100);
    } while (!finished);
}

CASE(no_descriptor_is_ever_inheritable, 0) {
    int inheritable = count_inheritable();
    run_threads(2, work_or_watch, &inheritable);
}

CASE(no_descriptor_outlives_its_object, 0) {
    int before = count_entries("/proc/self/fd");
    use_everything();
    // A worker may release the last command a little later. On a leak, the watchdog fails the case.
    while (count_entries("/proc/self/fd") != before) {
        usleep(1000);
    }
}
