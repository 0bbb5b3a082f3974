// first_compile DEVICE FILE: a new process's time to compile `saxpy`, and to its first result.
#include <string.h>

#include "harness.h"

int main(int argc, char **argv) {
    static char source[1 << 16];
    REQUIRE(argc == 3);
    FILE *file = fopen(argv[2], "r");
    REQUIRE(file && fread(source, 1, sizeof source - 1, file) > 0);

    const char *suffix = strrchr(argv[2], '.');
    tg_compile_options options = {.struct_size = sizeof options};
    options.language = suffix && !strcmp(suffix, ".cl") ? TG_LANG_OPENCL : TG_LANG_NATIVE;

    tg_device *device;
    tg_kernel *kernel;
    check(tg_device_open(argv[1], &device));
    double start = now();
    check(tg_compile(device, source, "saxpy", &options, &kernel));
    printf("first_compile %.0f\n", now() - start);

    float x = 3;
    tg_buffer *buffer = zeroed(device, sizeof x);
    tg_arg args[] = {tg_arg_buffer(buffer), tg_arg_buffer(buffer), tg_arg_f32(2), tg_arg_i32(1)};
    check(tg_write(buffer, 0, &x, sizeof x));
    check(tg_launch(NULL, kernel, NULL, args, 4));
    check(tg_read(buffer, 0, &x, sizeof x));
    printf("first_result %.0f\n", now() - start);
    REQUIRE(x == 9);
    return 0;
}
