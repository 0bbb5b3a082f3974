// compile_ir FILE: the time of tg_compile on IR that no cache has, for the entry `saxpy`: the first
// time, which starts the helper, and later.
#include "harness.h"

static char source[1 << 16];
static size_t size;
static tg_device *device;

static void compile(long count) {
    static int made;
    const tg_compile_options options = {.struct_size = sizeof options, .language = TG_LANG_LLVM_IR};
    for (long i = 0; i < count; i++) {
        tg_kernel *kernel;
        snprintf(source + size, sizeof source - size, "; number %d\n", made++);
        check(tg_compile(device, source, "saxpy", &options, &kernel));
        check(tg_kernel_free(kernel));
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    FILE *file = fopen(argv[1], "r");
    REQUIRE(file && (size = fread(source, 1, sizeof source / 2, file)) > 0);
    check(tg_device_open("CPU", &device));
    double start = now();
    compile(1);
    printf("first %.0f\n", now() - start);
    measure("later", compile, 1, 21);
    return 0;
}
