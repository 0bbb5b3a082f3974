// What DSP must do beyond the conformance suite, as the stand-in for FastRPC sees it.
//
//     fastrpc LIBRARY_FOLDER [NAME_FILTER]
//
// It borrows that suite's helpers. TGRT_DSP_PATH must have LIBRARY_FOLDER and the shell's folder.

#include <glob.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "embed.h"
#include "host.h"

EMBED_TEXT(kernels_source, "../fastrpc/kernels/kernels.c");

const char *device_name = "DSP", *library_folder;
tg_device_info device_info = {.struct_size = sizeof device_info};
const struct dialect *dialect;
tg_device *device;
tg_queue *default_queue;

static size_t first_descriptors;
static const char *filter;

void open_dsp(void) {
    device = open_device(device_name);
    default_queue = queue_of(device);
    CHECK_OK(tg_device_query(device, &device_info));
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

char *in_folder(const char *name) { return formatted("%s/%s", library_folder, name); }

void make_file(const char *name, const char *contents) {
    FILE *file = fopen(in_folder(name), "we");
    CHECK(file && fputs(contents, file) >= 0 && !fclose(file));
}

static size_t count_descriptors(void) {
    glob_t found;
    CHECK_EQ(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static size_t count_listeners(void) {
    glob_t found;
    size_t count = 0;
    CHECK_EQ(glob("/proc/self/task/*/comm", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char name[20];
        FILE *file = fopen(found.gl_pathv[i], "re");
        if (file) {
            count += fgets(name, sizeof name, file) && !strcmp(name, "tgrt-fastrpc\n");
            fclose(file);
        }
    }
    globfree(&found);
    return count;
}

void await_notice_of_reset(void) {
    while (count_listeners()) {
        usleep(1000);
    }
}

// Closing a device does not block, so a worker may still be releasing its objects.
void check_nothing_is_left(void) {
    for (int tries = 0; tries < 20000; tries++) {
        if (!dsp_sim_counts().alive && !count_listeners() &&
            count_descriptors() == first_descriptors) {
            break;
        }
        usleep(1000);
    }
    CHECK_EQ(dsp_sim_counts().alive, 0);
    CHECK_EQ(count_listeners(), 0);
    CHECK_EQ(count_descriptors(), first_descriptors);
}

CASE(closing_leaves_no_thread_descriptor_or_process, ANY_DEVICE) {
    tg_device *dsp;
    tg_kernel *add;
    tg_buffer *total;
    CHECK_OK(tg_device_open("DSP", &dsp));
    CHECK_OK(tg_compile(dsp, kernels_source, "add", NULL, &add));
    CHECK_OK(tg_alloc(dsp, 4, NULL, &total));
    CHECK_OK(launch_with(NULL, add, total, 1));
    CHECK_OK(tg_sync(dsp));
    CHECK(count_listeners() == 1 && count_descriptors() > first_descriptors);
    CHECK_OK(tg_free(total));
    CHECK_OK(tg_kernel_free(add));
    CHECK_OK(tg_device_close(dsp));
    check_nothing_is_left();
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

static const char *obstacle(unsigned needs) {
    return needs & BREACHES && !filter ? "it runs only when it is named" : NULL;
}

static void start_afresh(void) {
    dsp_sim_failed();
    dsp_sim_reset(DSP_NEVER);
    check_nothing_is_left();
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s LIBRARY_FOLDER [NAME_FILTER]\n", argv[0]);
        return 2;
    }
    library_folder = argv[1], filter = argv[2];
    // A compiler that is kept would count as something that the device has left.
    CHECK_OK(tg_configure("TGRT_HELPER_IDLE", "0"));
    first_descriptors = count_descriptors();
    const int status = run_cases(&(struct hooks){obstacle, start_afresh, NULL}, filter);
    check_nothing_is_left();
    return status;
}
