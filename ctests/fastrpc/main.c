// Tests the DSP device over the FastRPC stand-in, beyond what the conformance suite covers.
//
//     fastrpc LIBRARY_FOLDER [NAME_FILTER]
//
// TGRT_DSP_PATH must list LIBRARY_FOLDER and the folder of the DSP's shell.

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "embed.h"
#include "host.h"

EMBED_TEXT(kernels_source, "kernels/kernels.c");

const char *library_folder;

static int initial_descriptors;
static const char *filter;

struct separate_dsp open_separate_dsp(const char *entry) {
    struct separate_dsp dsp;
    CHECK_OK(tg_device_open("DSP", &dsp.device));
    CHECK_OK(tg_compile(dsp.device, kernels_source, entry, NULL, &dsp.kernel));
    CHECK_OK(tg_alloc(dsp.device, 4, NULL, &dsp.total));
    return dsp;
}

void close_separate_dsp(struct separate_dsp dsp) {
    CHECK_OK(tg_free(dsp.total));
    CHECK_OK(tg_kernel_free(dsp.kernel));
    CHECK_OK(tg_device_close(dsp.device));
}

tg_kernel *kernel_on(tg_device *owner, const char *entry) {
    tg_kernel *kernel;
    CHECK_OK(tg_compile(owner, kernels_source, entry, NULL, &kernel));
    return own_kernel(kernel);
}

void check_dsp_works(void) {
    tg_buffer *total = zeros(4);
    CHECK_OK(launch_with(default_queue, kernel_on(device, "add"), total, 7));
    CHECK_EQ(first_i32(total), 7);
}

char *fixture_path(const char *name) { return formatted("%s/%s", library_folder, name); }

void make_file(const char *name, const char *contents) {
    FILE *file = fopen(fixture_path(name), "we");
    CHECK(file && fputs(contents, file) >= 0 && !fclose(file));
}

static int count_descriptors(void) { return count_entries("/proc/self/fd"); }

static bool is_listener(FILE *comm) {
    char name[20];
    return fgets(name, sizeof name, comm) && !strcmp(name, "tgrt-fastrpc\n");
}

static int count_listeners(void) { return count_threads("comm", is_listener); }

void wait_for_listener_exit(void) {
    while (count_listeners()) {
        usleep(1000);
    }
}

// Closing a device does not block, so a worker may still be releasing its objects.
void check_no_leaks(void) {
    for (int tries = 0; tries < 20000; tries++) {
        if (!dsp_sim_counts().alive && !count_listeners() &&
            count_descriptors() == initial_descriptors) {
            break;
        }
        usleep(1000);
    }
    CHECK_EQ(dsp_sim_counts().alive, 0);
    CHECK_EQ(count_listeners(), 0);
    CHECK_EQ(count_descriptors(), initial_descriptors);
}

CASE(closing_leaves_no_thread_descriptor_or_process, ANY_DEVICE) {
    const struct separate_dsp dsp = open_separate_dsp("add");
    CHECK_OK(launch_with(NULL, dsp.kernel, dsp.total, 1));
    CHECK_OK(tg_sync(dsp.device));
    CHECK(count_listeners() == 1 && count_descriptors() > initial_descriptors);
    close_separate_dsp(dsp);
    check_no_leaks();
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

static const char *skip_reason(unsigned needs) {
    return needs & VIOLATIONS && !filter ? "it runs only when it is named" : NULL;
}

static void reset_stand_in(void) {
    dsp_sim_failed();
    dsp_sim_reset(DSP_NEVER);
    check_no_leaks();
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s LIBRARY_FOLDER [NAME_FILTER]\n", argv[0]);
        return 2;
    }
    device_name = "DSP", library_folder = argv[1], filter = argv[2];
    // An idle compiler process would be counted as a leak.
    CHECK_OK(tg_configure("TGRT_HELPER_IDLE", "0"));
    initial_descriptors = count_descriptors();
    const int status = run_cases(&(struct hooks){skip_reason, reset_stand_in, NULL}, filter);
    check_no_leaks();
    return status;
}
