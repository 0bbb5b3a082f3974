// Tests CUDA and HIP over a stand-in driver, beyond what the conformance suite covers.
//
//     gpu CUDA|HIP [NAME_FILTER]
//
// The cases expect TGRT_SIM_MEMORY=64M.

#include <stdio.h>

#include "host.h"

const char *second_name;
bool is_cuda;

static const char *filter;

static const char *skip_reason(unsigned needs) {
    if (needs & CUDA_ONLY && !is_cuda) {
        return "it is for CUDA";
    }
    if (needs & HIP_ONLY && is_cuda) {
        return "it is for HIP";
    }
    return needs & ALONE && !filter ? "it runs only when it is named" : NULL;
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
    const struct hooks hooks = {skip_reason, open_tested_device, finish_queued_work};
    const int status = run_cases(&hooks, filter);
    wait_for_idle_threads();
    return status;
}
