// Loads and unloads the library with dlopen, as a plug-in host would. This program is not linked to
// libtgrt, so it cannot use ctests/support.

#undef NDEBUG
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tgrt.h"

#define CALL(library, name, ...)                                                                   \
    assert((__extension__(__typeof__(&name)) dlsym(library, #name))(__VA_ARGS__) == TG_OK)

static int count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    int count = 0;
    while (listing && readdir(listing)) {
        count++;
    }
    if (listing) {
        closedir(listing);
    }
    return count;
}

static void *load(void) {
    void *library = dlopen("libtgrt.so.1", RTLD_NOW);
    assert(library);
    return library;
}

static void check_loading_starts_nothing(void) {
    int threads = count_entries("/proc/self/task"), descriptors = count_entries("/proc/self/fd");
    assert(setenv("TGRT_TRACE", "trace.json", 1) == 0);
    void *library = load();
    assert(count_entries("/proc/self/task") == threads);
    assert(count_entries("/proc/self/fd") == descriptors);
    assert(waitpid(-1, NULL, WNOHANG) < 0);
    const char *cache = getenv("TGRT_CACHE_DIR");
    assert(cache && access(cache, F_OK) != 0 && access("trace.json", F_OK) != 0);
    assert(dlclose(library) == 0);
}

// At `dlclose`, a worker is inside the first kernel, and must return into the library to run the
// second.
static void check_work_outlives_dlclose(void) {
    static atomic_int state[2];
    const char *source = "void k(_Atomic int *s) { s[0]++; while (!s[1]) {} s[0]++; }";
    state[0] = state[1] = 0;
    void *library = load();
    tg_device *device;
    tg_kernel *kernel;
    tg_buffer *buffer;
    CALL(library, tg_device_open, "CPU", &device);
    CALL(library, tg_compile, device, source, "k", NULL, &kernel);
    CALL(library, tg_wrap, device, state, sizeof state, NULL, &buffer);
    tg_arg arg = tg_arg_buffer(buffer);
    CALL(library, tg_launch, NULL, kernel, NULL, &arg, 1);
    CALL(library, tg_launch, NULL, kernel, NULL, &arg, 1);
    while (state[0] != 1) {
        usleep(100);
    }
    assert(dlclose(library) == 0);
    state[1] = 1;
    while (state[0] != 4) {
        usleep(100);
    }
}

// The library's fork and exit handlers run after it was closed.
static void check_fork_and_exit(void) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        exit(EXIT_SUCCESS);
    }
    assert(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
    alarm(60);
    check_loading_starts_nothing();
    check_work_outlives_dlclose();
    check_work_outlives_dlclose();
    check_fork_and_exit();
    return EXIT_SUCCESS;
}
