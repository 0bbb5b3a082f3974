// dlopen [LIBRARY]: hello.c for a program that must start even where libtgrt is not installed. It
// uses tgrt.h only for types, and does not link to the library.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tgrt.h>

#ifdef _WIN32
#include <windows.h>
// The flag leaves the current folder and the PATH out of the search.
#define open_library(path) LoadLibraryExA(path, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
#define dlsym(library, name) GetProcAddress(library, name)
#define dlerror() "cannot load tgrt.dll; put it beside this program, or give its absolute path"
typedef FARPROC Symbol;
#else
#include <dlfcn.h>
#define open_library(path) dlopen(path, RTLD_NOW | RTLD_LOCAL)
typedef void *Symbol;
#endif

#if defined _WIN32
#define LIBRARY "tgrt.dll"
#elif defined __APPLE__
#define LIBRARY "libtgrt.1.dylib"
#else
#define LIBRARY "libtgrt.so.1"
#endif

// clang-format off
#define FUNCTIONS(X) \
    X(abi_version) X(last_error) X(device_open) X(device_close) X(alloc) X(free) X(write) X(read) \
    X(compile) X(kernel_free) X(launch)
// clang-format on

#define DECLARE(name) __typeof__(tg_##name) *name;
static struct {
    FUNCTIONS(DECLARE)
} tg;

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

// ISO C has no cast from an object pointer to a function pointer, so the bytes are copied.
static void find(void *library, const char *name, void *slot) {
    Symbol address = dlsym(library, name);
    if (!address)
        fail(dlerror());
    memcpy(slot, &address, sizeof address);
}

static void load(const char *path) {
    void *library = open_library(path);
    if (!library)
        fail(dlerror());
#define FIND(name) find(library, "tg_" #name, &tg.name);
    FUNCTIONS(FIND)
    if (tg.abi_version() >> 16 != TG_ABI_VERSION >> 16)
        fail("this libtgrt has another major version than tgrt.h");
}

static void check(tg_status status) {
    if (status != TG_OK)
        fail(tg.last_error());
}

int main(int argc, char **argv) {
    const char *source = "void scale(float *x, float a, int i) { x[i] *= a; }";
    float data[4] = {1, 2, 3, 4};
    tg_device *device;
    tg_buffer *x;
    tg_kernel *scale;

    load(argc > 1 ? argv[1] : LIBRARY);
    check(tg.device_open("CPU", &device));
    check(tg.alloc(device, sizeof data, NULL, &x));
    check(tg.write(x, 0, data, sizeof data));
    check(tg.compile(device, source, "scale", NULL, &scale));

    tg_grid grid = tg_grid_1d(4, 1);
    tg_arg args[] = {tg_arg_buffer(x), tg_arg_f32(2.5f), tg_arg_group_id(0)};
    check(tg.launch(NULL, scale, &grid, args, 3));
    check(tg.read(x, 0, data, sizeof data));
    printf("%g %g %g %g\n", data[0], data[1], data[2], data[3]); // 2.5 5 7.5 10

    tg.kernel_free(scale);
    tg.free(x);
    tg.device_close(device);
    return 0;
}
