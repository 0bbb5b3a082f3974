// soak flat [-t SECONDS | -r ROUNDS] [-d DUTY] [DEVICE...]: nothing grows during mixed work.
// soak linear [DEVICE...]: ten times the objects take ten times the time and memory.
//
// With no DEVICE, the soak uses the first device of each kind that opens. DUTY is the percentage of
// the time spent working; the rest is spent sleeping.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"
#include "soak.h"

static struct test_device devices[MAX_DEVICES];
static unsigned device_count;

static void open_named(const char *name) {
    CHECK(device_count < MAX_DEVICES);
    if (!open_test_device(name, &devices[device_count++])) {
        FAIL("%s", tg_last_error());
    }
}

static void open_each_kind(void) {
    const char *const names[] = {"CPU", "LLVM", "CL", "CUDA", "HIP", "DSP", "DSP:SIM"};
    for (size_t i = 0; i < COUNT(names); i++) {
        if (open_test_device(names[i], &devices[device_count])) {
            device_count++;
        } else {
            printf("skipped: %s\n", tg_last_error());
        }
    }
    CHECK(device_count > 0);
}

static int refuse_arguments(const char *program) {
    fprintf(stderr, "usage: %s flat|linear [-t SECONDS | -r ROUNDS] [-d DUTY] [DEVICE...]\n",
            program);
    return 2;
}

int main(int argc, char **argv) {
    struct plan plan = {.seconds = 600, .duty = 100};
    for (int option; (option = getopt(argc, argv, "t:r:d:")) != -1;) {
        if (option == '?' || atoi(optarg) <= 0) {
            return refuse_arguments(argv[0]);
        }
        *(option == 't' ? &plan.seconds : option == 'r' ? &plan.rounds : &plan.duty) = atoi(optarg);
    }
    const char *mode = optind < argc ? argv[optind++] : "";
    const bool is_flat = strcmp(mode, "flat") == 0;
    if ((!is_flat && strcmp(mode, "linear") != 0) || plan.duty > 100) {
        return refuse_arguments(argv[0]);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    make_fixture_folder("soak");
    if (optind == argc) {
        open_each_kind();
    }
    for (; optind < argc; optind++) {
        open_named(argv[optind]);
    }
    const bool passed =
        is_flat ? stays_flat(devices, device_count, plan) : scales_linearly(devices, device_count);
    while (device_count) {
        close_test_device(&devices[--device_count]);
    }
    wait_for_idle_threads();
    remove_fixture_folder();
    printf(passed ? "the soak found nothing wrong\n" : "the soak FAILED\n");
    return !passed;
}
