// OpenCL C's own kinds of argument, and images.

#include <string.h>

#include "harness.h"

static tg_kernel *cl_kernel(const char *entry) { return compile_on(device, opencl_kernels, entry); }

CASE(a_local_argument_has_the_size_that_the_launch_gives, OPENCL_C) {
    const uint32_t values[] = {1, 2, 3, 4, 5, 6}, expected[] = {3, 2, 1, 6, 5, 4};
    tg_buffer *cells = upload(values, sizeof values);
    tg_kernel *reverse = cl_kernel("reverse_groups");
    tg_grid grid = tg_grid_1d(2, 3);
    tg_arg buffer = tg_arg_buffer(cells);
    CHECK_OK(tg_launch(NULL, reverse, &grid, ARGS(buffer, tg_arg_local(12))));
    CHECK_CONTENTS(cells, expected, sizeof expected);

    uint32_t excess = (uint32_t)device_info.max_shared_bytes + 1;
    CHECK_REFUSED(tg_launch(NULL, reverse, &grid, ARGS(buffer, tg_arg_local(excess))), "limit");
    CHECK_REFUSED(tg_launch(NULL, reverse, &grid, ARGS(buffer, tg_arg_local(0))), "at least 1");
    CHECK_REFUSED(tg_launch(NULL, reverse, &grid, ARGS(buffer, buffer)), "argument 1", "LOCAL");
}

CASE(a_vector_is_passed_as_bytes_and_a_constant_pointer_as_a_buffer, OPENCL_C) {
    const float value[] = {1, 2, 3, 4}, scale = 0.5f, expected[] = {0.5f, 1, 1.5f, 2};
    tg_buffer *out = zeros(sizeof expected);
    tg_kernel *kernel = cl_kernel("store_vector");
    CHECK_OK(tg_launch(NULL, kernel, NULL,
                       ARGS(tg_arg_buffer(out), tg_arg_bytes(value, sizeof value),
                            tg_arg_buffer(upload(&scale, sizeof scale)))));
    CHECK_CONTENTS(out, expected, sizeof expected);

    tg_param_info param = {.struct_size = sizeof param};
    CHECK_OK(tg_kernel_param(kernel, 1, &param));
    CHECK(param.kind == TG_ARG_BYTES && param.size == 16);
    CHECK_OK(tg_kernel_param(kernel, 2, &param));
    CHECK(param.kind == TG_ARG_BUFFER && param.flags == TG_PARAM_READ_ONLY);
}

CASE(a_required_group_size_is_checked_and_is_picked_for_a_count_of_items, OPENCL_C) {
    tg_buffer *sizes = zeros(16 * 4);
    tg_kernel *kernel = cl_kernel("in_eights");
    tg_grid grid = tg_grid_1d(4, 4);
    CHECK_REFUSED(tg_launch(NULL, kernel, &grid, ARGS(tg_arg_buffer(sizes))), "requires", "[8,");
    grid.flags = TG_GRID_ITEMS;
    CHECK_REFUSED(tg_launch(NULL, kernel, &grid, ARGS(tg_arg_buffer(sizes))), "do not divide");
    grid.groups[0] = 16;
    CHECK_OK(tg_launch(NULL, kernel, &grid, ARGS(tg_arg_buffer(sizes))));
    CHECK_EQ(((uint32_t *)contents(sizes, 16 * 4))[15], 8);
}

CASE(a_kernel_says_how_it_was_compiled, KERNELS) {
    tg_kernel_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_kernel_query(new_kernel("store"), &info));
    const bool is_ours =
        device_info.native_language == TG_LANG_OPENCL && strcmp(device_info.kind, "CL");
    const bool is_gpu = !strcmp(device_info.kind, "CUDA") || !strcmp(device_info.kind, "HIP");
    CHECK_EQ(info.sub_group_size > 0, is_ours);
    CHECK_EQ(info.vector_width > 0, is_ours && !is_gpu);
    CHECK_EQ(info.scalar_reason[0] != 0, info.vector_width == 1);
}

CASE(printf_succeeds_in_every_work_item, OPENCL_C) {
    const char *source = "kernel void say(global int *out) {"
                         "    out[get_global_id(0)] = 7 + printf(\"%s\", \"\");"
                         "}";
    const int32_t expected[5] = {7, 7, 7, 7};
    tg_buffer *out = zeros(sizeof expected);
    const tg_grid grid = tg_grid_1d(2, 2);
    CHECK_OK(tg_launch(NULL, compile_on(device, source, "say"), &grid, ARGS(tg_arg_buffer(out))));
    // Oclgrind's printf leaves its result undefined.
    if (strstr(device_info.description, "Oclgrind")) {
        CHECK_OK(tg_sync(device));
        return;
    }
    CHECK_CONTENTS(out, expected, sizeof expected);
}

CASE(a_view_that_a_kernel_cannot_take_is_refused_with_the_alignment, SUB_BUFFERS) {
    tg_buffer *view = new_view(zeros(4 * KIB), 4, 4);
    CHECK_REFUSED(launch_with(NULL, new_kernel("store"), view, 1), "argument 0",
                  formatted("aligned to %d bytes", (int)device_info.alignment));
}

enum { WIDTH = 5, HEIGHT = 3, CHANNELS = WIDTH * HEIGHT * 4 };

static tg_image_options image_options(uint32_t dtype) {
    return (tg_image_options){
        .struct_size = sizeof(tg_image_options), .dtype = dtype, .width = WIDTH, .height = HEIGHT};
}

static tg_buffer *new_image(tg_image_options options) {
    tg_buffer *image;
    CHECK_OK(tg_image_create(device, &options, &image));
    return own_buffer(image);
}

static tg_status mirror_and_double(tg_buffer *to, tg_buffer *from) {
    tg_grid grid = tg_grid_2d(WIDTH, HEIGHT, 1, 1);
    return tg_launch(NULL, cl_kernel("mirror_and_double"), &grid,
                     ARGS(tg_arg_buffer(to), tg_arg_buffer(from)));
}

// Returns the index that a channel has after the image is mirrored horizontally.
static int mirrored(int channel) {
    int pixel = channel / 4;
    return (pixel / WIDTH * WIDTH + WIDTH - 1 - pixel % WIDTH) * 4 + channel % 4;
}

CASE(a_kernel_reads_a_half_image_and_writes_a_float_one, IMAGES) {
    uint16_t halves[CHANNELS];
    float expected[CHANNELS];
    for (int i = 0; i < CHANNELS; i++) {
        // 0x6400 is 1024 in half precision. From there, adding 1 to the bits adds 1 to the value.
        halves[i] = (uint16_t)(0x6400 + i);
        expected[mirrored(i)] = 2.0f * (float)(1024 + i);
    }
    tg_buffer *from = new_image(image_options(TG_DTYPE_F16));
    tg_buffer *to = new_image(image_options(TG_DTYPE_F32));
    CHECK_EQ(describe(from).size, sizeof halves);
    CHECK_OK(tg_write(from, 0, halves, sizeof halves));
    CHECK_OK(mirror_and_double(to, from));
    CHECK_CONTENTS(to, expected, sizeof expected);
}

CASE(any_run_of_whole_pixels_can_be_written_filled_and_copied, IMAGES) {
    float expected[CHANNELS], ramp[CHANNELS];
    for (int i = 0; i < CHANNELS; i++) {
        ramp[i] = (float)i;
        expected[i] = i >= 3 * 4 && i < 12 * 4 ? (float)(i - 3 * 4) : -1;
    }
    tg_buffer *image = new_image(image_options(TG_DTYPE_F32)), *copy = zeros(sizeof expected);
    CHECK_OK(tg_fill(NULL, image, 0, sizeof expected, &(float){-1}, 4));
    // The end of one row, a whole row, and the start of the next.
    CHECK_OK(tg_copy(NULL, image, 3 * 16, upload(ramp, sizeof ramp), 0, 9 * 16));
    CHECK_OK(tg_copy(NULL, copy, 0, image, 0, sizeof expected));
    CHECK_CONTENTS(copy, expected, sizeof expected);
    CHECK_REFUSED(tg_write(image, 4, ramp, 16), "whole pixels of 16 bytes");
    CHECK_REFUSED(tg_copy(NULL, copy, 0, image, 0, 8), "whole pixels");
}

CASE(images_and_buffers_are_not_taken_for_each_other, IMAGES) {
    tg_buffer *image = new_image(image_options(TG_DTYPE_F32));
    CHECK_REFUSED(mirror_and_double(image, zeros(CHANNELS * 4)), "argument 1", "takes an image");
    CHECK_REFUSED(mirror_and_double(image, NULL), "argument 1", "takes an image");
    CHECK_REFUSED(mirror_and_double(new_view(image, 0, 16), image), "argument 0", "whole image");
    CHECK_REFUSED(launch_with(NULL, new_kernel("store"), image, 1), "an image was passed");
    const char words[32] = {0};
    CHECK_REFUSED(tg_launch(NULL, cl_kernel("mirror_and_double"), NULL,
                            ARGS(tg_arg_buffer(image), tg_arg_bytes(words, sizeof words))),
                  "argument 1", "takes an image");
}

static tg_status read_layer(tg_buffer *out, tg_buffer *image, int32_t sampler) {
    tg_grid grid = tg_grid_1d(WIDTH + 1, 1);
    return tg_launch(NULL, cl_kernel("read_layer"), &grid,
                     ARGS(tg_arg_buffer(out), tg_arg_buffer(image), tg_arg_i32(sampler)));
}

CASE(a_sampler_argument_decides_what_lies_beyond_a_layer_of_an_array, IMAGES) {
    uint8_t pixels[3 * CHANNELS], changed[3 * CHANNELS];
    for (int i = 0; i < 3 * CHANNELS; i++) {
        pixels[i] = changed[i] = (uint8_t)i;
    }
    tg_image_options options = image_options(TG_DTYPE_U8);
    options.image_type = TG_IMAGE_2D_ARRAY;
    options.depth = 3;
    tg_buffer *image = new_image(options), *out = zeros((WIDTH + 1) * 4);
    CHECK_OK(tg_fill(NULL, image, 0, sizeof pixels, "\xff", 1));
    // Part of a row, whole rows, a whole layer, whole rows, and part of a row.
    CHECK_OK(tg_write(image, 8, pixels + 8, sizeof pixels - 16));
    memset(changed, 0xff, 8);
    memset(changed + sizeof changed - 8, 0xff, 8);
    CHECK_CONTENTS(image, changed, sizeof changed);

    uint32_t expected[WIDTH + 1] = {60, 64, 68, 72, 76, 76};
    CHECK_OK(read_layer(out, image, TG_SAMPLER_CLAMP_TO_EDGE));
    CHECK_CONTENTS(out, expected, sizeof expected);
    expected[WIDTH] = 0;
    CHECK_OK(read_layer(out, image, TG_SAMPLER_CLAMP | TG_SAMPLER_NEAREST));
    CHECK_CONTENTS(out, expected, sizeof expected);

    CHECK_REFUSED(read_layer(out, image, TG_SAMPLER_REPEAT), "argument 2", "normalized");
    CHECK_REFUSED(read_layer(out, new_image(image_options(TG_DTYPE_U8)), 0),
                  "takes an image2d_array_t, but an image2d_t was passed");
    tg_param_info param = {.struct_size = sizeof param};
    CHECK_OK(tg_kernel_param(cl_kernel("read_layer"), 2, &param));
    CHECK(param.kind == TG_ARG_I32 && param.flags == TG_PARAM_SAMPLER);
}

CASE(an_image_that_the_device_cannot_have_is_refused, KERNELS) {
    tg_buffer *image;
    tg_image_options options = image_options(TG_DTYPE_I64);
    CHECK_STATUS(tg_image_create(device, &options, &image), TG_ERROR_UNSUPPORTED);
    CHECK_REFUSED(tg_image_create(device, NULL, &image), "NULL");
    if (device_info.max_image_size[0]) {
        options = image_options(TG_DTYPE_F16);
        options.width = device_info.max_image_size[0] + 1;
        CHECK_REFUSED(tg_image_create(device, &options, &image), "limits");
    }
    if (!device_info.image_pitch_alignment) {
        options = image_options(TG_DTYPE_F16);
        options.buffer = zeros(64 * KIB);
        CHECK_STATUS(tg_image_create(device, &options, &image), TG_ERROR_UNSUPPORTED);
    }
}

CASE(an_image_over_a_buffer_shows_that_buffers_rows, IMAGES_OVER_BUFFERS) {
    size_t step = device_info.image_pitch_alignment, pitch = (WIDTH / step + 1) * step * 16;
    float *rows = scratch(pitch * HEIGHT), expected[CHANNELS];
    for (int i = 0; i < CHANNELS; i++) {
        rows[(size_t)i / (WIDTH * 4) * pitch / 4 + i % (WIDTH * 4)] = (float)i;
        expected[mirrored(i)] = 2.0f * (float)i;
    }
    tg_image_options options = image_options(TG_DTYPE_F32);
    tg_buffer *to = new_image(options), *refused;
    options.buffer = upload(rows, pitch * HEIGHT);
    options.row_pitch = pitch;
    CHECK_OK(mirror_and_double(to, new_image(options)));
    CHECK_CONTENTS(to, expected, sizeof expected);

    options.height++;
    CHECK_REFUSED(tg_image_create(device, &options, &refused), "do not fit");
    options.row_pitch++;
    CHECK_REFUSED(tg_image_create(device, &options, &refused), "multiple of");
}

CASE(the_log_counts_lines_from_the_callers_first_whatever_is_defined, OPENCL_C) {
    tg_compile_options options = {sizeof options, 0, (const char *[]){"-DA=1", "-D", "B"}, 3, 0};
    tg_kernel *kernel;
    CHECK_ERROR(tg_compile(device, "\r\n\r\nkernel void k(void) { oops; }", "k", &options, &kernel),
                TG_ERROR_COMPILE, ":3:", "oops");
}

CASE(a_definition_with_spaces_and_quotes_stays_text, OPENCL_C) {
    const char *source = "kernel void k(global int *out, int n) { *out = SUM + sizeof TEXT; }";
    const char *flags[] = {"-DSUM=n + 30", "-DTEXT=\"a' -b\"", "-cl-mad-enable -w"};
    tg_compile_options options = {sizeof options, 0, flags, 2, 0};
    tg_kernel *kernel;
    tg_buffer *out = zeros(4);
    CHECK_OK(tg_compile(device, source, "k", &options, &kernel));
    CHECK_OK(launch_with(NULL, own_kernel(kernel), out, 6));
    CHECK_EQ(first_i32(out), 42);
    options.flag_count = 3;
    CHECK_REFUSED(tg_compile(device, source, "k", &options, &kernel), "one word for each flag");
}
