// The five calls: open a device, allocate, compile, launch, sync.
#include <stdio.h>
#include <stdlib.h>

#include <tgrt.h>

static void check(tg_status status) {
    if (status != TG_OK) {
        fprintf(stderr, "%s: %s\n", tg_status_name(status), tg_last_error());
        exit(1);
    }
}

int main(void) {
    const char *source = "void scale(float *x, float a, int i) { x[i] *= a; }";
    float data[4] = {1, 2, 3, 4};
    tg_device *device;
    tg_buffer *x;
    tg_kernel *scale;

    check(tg_device_open("CPU", &device));
    check(tg_alloc(device, sizeof data, NULL, &x));
    check(tg_write(x, 0, data, sizeof data));
    check(tg_compile(device, source, "scale", NULL, &scale));

    // Four groups, spread over the cores. Each is one call, with its own `i`.
    tg_grid grid = tg_grid_1d(4, 1);
    tg_arg args[] = {tg_arg_buffer(x), tg_arg_f32(2.5f), tg_arg_group_id(0)};
    check(tg_launch(NULL, scale, &grid, args, 3));
    check(tg_sync(device));

    check(tg_read(x, 0, data, sizeof data));
    printf("%g %g %g %g\n", data[0], data[1], data[2], data[3]); // 2.5 5 7.5 10

    tg_kernel_free(scale);
    tg_free(x);
    tg_device_close(device);
    return 0;
}
