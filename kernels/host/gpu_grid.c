/* Fits a list of tasks to a device's limits on groups and grids. */
#include "gpu.h"

/* HIP counts an axis's work-items in 32 bits, so a longer list continues on a second axis. */
enum { SMALLEST_GROUP = 32, LARGEST_GROUP = 256, MAX_GRID_WIDTH = 1 << 22 };

/* Roughly how many times faster a GPU multiplies than the CPU cores that costs are measured on. */
enum { GPU_SPEEDUP = 64 };

int64_t tgk_gpu_group_size(const tgk_program *program) {
    int64_t size = LARGEST_GROUP;
    while (size > SMALLEST_GROUP && size > tgk_context_of(program)->info.max_local_size)
        size /= 2;
    return size;
}

static void launch(tgk_program *program, const char *kernel, int64_t groups, int64_t tasks) {
    int64_t size = tgk_gpu_group_size(program);
    int64_t widest = smaller(tgk_context_of(program)->info.max_groups[0], MAX_GRID_WIDTH);
    int64_t height = larger(divide_up(groups, widest), 1), width = divide_up(groups, height);
    tgk_launch(program, kernel, tg_grid_2d((uint32_t)width, (uint32_t)height, (uint32_t)size, 1));
    tgk_define(program, "GROUP", size);
    tgk_pass_index(program, tasks);
}

void tgk_gpu_launch_groups(tgk_program *program, const char *kernel, int64_t tasks) {
    launch(program, kernel, tasks, tasks);
}

void tgk_gpu_launch_items(tgk_program *program, const char *kernel, int64_t tasks) {
    launch(program, kernel, divide_up(tasks, tgk_gpu_group_size(program)), tasks);
}

void tgk_gpu_set_cost(tgk_program *program, int64_t multiply_adds) {
    bool is_gpu = tgk_context_of(program)->info.flags & TG_DEVICE_GPU;
    tgk_set_cost(program, multiply_adds / (is_gpu ? GPU_SPEEDUP : 1));
}
