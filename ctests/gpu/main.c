// What CUDA and HIP must do beyond the conformance suite, as a stand-in driver sees it.
//
//     gpu CUDA|HIP [NAME_FILTER]
//
// It borrows that suite's helpers, and expects TGRT_SIM_MEMORY=64M.

#include <stdio.h>

#include "host.h"

const char *device_name, *second_name;
tg_device_info device_info = {.struct_size = sizeof device_info};
const struct dialect *dialect;
tg_device *device;
tg_queue *default_queue;
bool is_cuda;

static const char *filter;

static const char *obstacle(unsigned needs) {
    if (needs & CUDA_ONLY && !is_cuda) {
        return "it is for CUDA";
    }
    if (needs & HIP_ONLY && is_cuda) {
        return "it is for HIP";
    }
    return needs & ALONE && !filter ? "it runs only when it is named" : NULL;
}

static void open_for_case(void) {
    device = open_device(device_name);
    default_queue = queue_of(device);
    CHECK_OK(tg_device_query(device, &device_info));
    dialect = find_dialect(device_info.native_language);
}

static void finish_queued_work(void) {
    CHECK(tg_sync_timeout(device, PATIENTLY) != TG_ERROR_TIMEOUT);
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s CUDA|HIP [NAME_FILTER]\n", argv[0]);
        return 2;
    }
    device_name = argv[1], filter = argv[2];
    is_cuda = !strcmp(device_name, "CUDA");
    second_name = is_cuda ? "CUDA:1" : "HIP:1";
    load_driver();
    const struct hooks hooks = {obstacle, open_for_case, finish_queued_work};
    const int status = run_cases(&hooks, filter);
    wait_for_idle_threads();
    return status;
}
