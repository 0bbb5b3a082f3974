// Makes the mistakes of docs/guides/troubleshooting.md, and prints the message of each.
#include <stdio.h>
#include <stdlib.h>

#include <tgrt.h>

#define WORKS(call) expect((call) == TG_OK, #call)
#define FAILS(call) (expect((call) != TG_OK, #call), puts(tg_last_error()))

static void expect(int holds, const char *call) {
    if (!holds) {
        fprintf(stderr, "unexpected result of %s: %s\n", call, tg_last_error());
        exit(1);
    }
}

static const char SCALE[] = "void scale(float *x, float a) { *x *= a; }";

static void opening(void) {
    const char *missing[][2] = {{"TGRT_CUDA_LIB", "CUDA"},
                                {"TGRT_HIP_LIB", "HIP"},
                                {"TGRT_CL_LIB", "CL"},
                                {"TGRT_LLVM_LIB", "LLVM"}};
    tg_device *device;
    for (size_t i = 0; i < sizeof missing / sizeof *missing; i++) {
        WORKS(tg_configure(missing[i][0], "./missing.so"));
        FAILS(tg_device_open(missing[i][1], &device));
    }
    FAILS(tg_device_open("DSP:SIM", &device));
    FAILS(tg_device_open("TPU", &device));
    FAILS(tg_configure("TGRT_THREADS", "many"));
}

static void compiling(tg_device *cpu) {
    tg_kernel *kernel;
    tg_binary *binary;
    FAILS(tg_compile(cpu, "void f(void) { oops }", "f", NULL, &kernel));
    FAILS(tg_compile(cpu, SCALE, "sclae", NULL, &kernel));
    FAILS(tg_compile(cpu, "void mine(void); void f(void) { mine(); }", "f", NULL, &kernel));
    FAILS(tg_compile(cpu, "void f(long double v) {}", "f", NULL, &kernel));

    tg_binary_info info = {.struct_size = sizeof info};
    WORKS(tg_binary_compile(cpu, NULL, (const char *[]){SCALE}, 1, NULL, &binary));
    WORKS(tg_binary_query(binary, &info));
    FAILS(tg_binary_load(info.bytes, info.size - 1, &binary));
}

static void launching(tg_device *cpu) {
    tg_kernel *scale;
    tg_buffer *x;
    WORKS(tg_compile(cpu, SCALE, "scale", NULL, &scale));
    WORKS(tg_alloc(cpu, 16, NULL, &x));
    tg_arg args[] = {tg_arg_buffer(x), tg_arg_f32(2)};
    tg_grid wide = tg_grid_1d(1, 256);
    FAILS(tg_launch(NULL, scale, NULL, args, 1));
    FAILS(tg_launch(NULL, scale, NULL, (tg_arg[]){args[0], tg_arg_i32(2)}, 2));
    FAILS(tg_launch(NULL, scale, NULL, (tg_arg[]){tg_arg_buffer_at(x, 1), args[1]}, 2));
    FAILS(tg_launch(NULL, scale, &wide, args, 2));
    FAILS(tg_write(x, 8, (char[16]){0}, 16));
    FAILS(tg_buffer_query(x, &(tg_buffer_info){0}));
    WORKS(tg_free(x));
    FAILS(tg_launch(NULL, scale, NULL, args, 2));
}

static void files(void) {
    tg_device *disk;
    tg_buffer *file;
    tg_tensors *tensors;
    const char pointer[] = "version https://git-lfs.github.com/spec/v1\n";
    tg_alloc_options writable = {sizeof writable, TG_MEM_WRITE_FILE};
    WORKS(tg_device_open("DISK:model.safetensors", &disk));
    FAILS(tg_alloc(disk, 1, NULL, &file));
    WORKS(tg_alloc(disk, sizeof pointer - 1, &writable, &file));
    WORKS(tg_write(file, 0, pointer, sizeof pointer - 1));
    FAILS(tg_tensors_open("model.safetensors", &tensors));
    WORKS(tg_alloc(disk, 1, NULL, &file));
    FAILS(tg_write(file, 0, "x", 1));
}

int main(int argc, char **argv) {
    tg_device *cpu;
    tg_kernel *kernel;
    (void)argv;
    WORKS(tg_device_open("CPU", &cpu));
    if (argc > 1) { // The test runs the program a second time, with no tools on PATH.
        FAILS(tg_compile(cpu, "void f(void) {}", "f", NULL, &kernel));
        opening();
    } else {
        compiling(cpu);
        launching(cpu);
        files();
    }
    return 0;
}
