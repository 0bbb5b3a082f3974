// first_result LIBRARY FILE: times a new process from dlopen to the first result of `saxpy`.
#include <dlfcn.h>
#include <string.h>

#include <tgrt.h>

#include "timing.h"

#define CALL(name, ...)                                                                            \
    do {                                                                                           \
        __typeof__(name) *function;                                                                \
        void *address = dlsym(library, #name);                                                     \
        REQUIRE(address);                                                                          \
        memcpy(&function, &address, sizeof address);                                               \
        REQUIRE(function(__VA_ARGS__) == TG_OK);                                                   \
    } while (0)

int main(int argc, char **argv) {
    static char source[1 << 16];
    REQUIRE(argc == 3);
    FILE *file = fopen(argv[2], "r");
    REQUIRE(file && fread(source, 1, sizeof source - 1, file) > 0);

    tg_device *device;
    tg_kernel *kernel;
    tg_buffer *buffer;
    float x = 3;
    double start = now();
    void *library = dlopen(argv[1], RTLD_NOW);
    REQUIRE(library);
    CALL(tg_device_open, "CPU", &device);
    CALL(tg_compile, device, source, "saxpy", NULL, &kernel);
    CALL(tg_alloc, device, sizeof x, NULL, &buffer);
    CALL(tg_write, buffer, 0, &x, sizeof x);
    tg_arg args[] = {tg_arg_buffer(buffer), tg_arg_buffer(buffer), tg_arg_f32(2), tg_arg_i32(1)};
    CALL(tg_launch, NULL, kernel, NULL, args, 4);
    CALL(tg_read, buffer, 0, &x, sizeof x);
    printf("first_result %.0f\n", now() - start);
    REQUIRE(x == 9);
    return 0;
}
