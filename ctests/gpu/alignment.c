// Views that are less aligned than a kernel's vector accesses require. The parameter types do not
// show that requirement.

#include "host.h"

static const int32_t counting[] = {0, 1, 2, 3, 4, 5, 6, 7};

// Copies four words between views at these word offsets, and checks them if the launch is accepted.
static tg_status copy_words(tg_kernel *kernel, size_t to, size_t from) {
    tg_buffer *out = zeros(sizeof counting), *in = upload(counting, sizeof counting);
    const tg_status status = tg_launch(
        NULL, kernel, NULL, ARGS(tg_arg_buffer_at(out, 4 * to), tg_arg_buffer_at(in, 4 * from)));
    if (status == TG_OK) {
        int32_t expected[COUNT(counting)] = {0};
        memcpy(expected + to, counting + from, 16);
        CHECK_CONTENTS(out, expected, sizeof expected);
    }
    return status;
}

static tg_kernel *gpu_kernel(const char *name) { return compile_on(device, gpu_kernels, name); }

CASE(code_that_assumes_no_alignment_takes_any_view, 0) {
    for (size_t word = 0; word <= 4; word++) {
        CHECK_OK(copy_words(gpu_kernel("copy_scalars"), word, 4 - word));
        CHECK_OK(copy_words(gpu_kernel("copy_either_way"), word, 4 - word));
    }
}

CASE(only_the_view_that_a_vector_access_uses_must_be_aligned, CUDA_ONLY) {
    tg_kernel *stores = gpu_kernel("copy_to_vector"), *loads = gpu_kernel("copy_from_vector");
    for (size_t word = 1; word < 4; word++) {
        CHECK_REFUSED(copy_words(stores, word, 0), "argument 0", "aligned to 16 bytes");
        CHECK_REFUSED(copy_words(loads, 0, word), "argument 1", "aligned to 16 bytes");
        CHECK_OK(copy_words(stores, 4, word));
        CHECK_OK(copy_words(loads, word, 4));
    }
}

CASE(a_replay_refuses_a_view_that_a_vector_access_cannot_use, CUDA_ONLY) {
    tg_queue *recorder = new_recorder();
    tg_buffer *out = zeros(32), *in = upload(counting, sizeof counting);
    CHECK_OK(tg_launch(recorder, gpu_kernel("copy_to_vector"), NULL,
                       ARGS(tg_arg_buffer(new_parameter(recorder, 0, 16)), tg_arg_buffer(in))));
    tg_graph *graph = end_recording(recorder);
    CHECK_REFUSED(tg_graph_launch(NULL, graph, ARGS(tg_arg_buffer_at(out, 4))), "aligned to 16");
    CHECK_OK(tg_graph_launch(NULL, graph, ARGS(tg_arg_buffer_at(out, 16))));
    CHECK_CONTENTS(out, ((int32_t[]){0, 0, 0, 0, 0, 1, 2, 3}), 32);
}

CASE(opencl_c_that_casts_to_a_vector_needs_its_alignment_and_vload_does_not, CUDA_ONLY) {
    const tg_compile_options options = {.struct_size = sizeof options, .language = TG_LANG_OPENCL};
    const char *source = "kernel void k(global int *to, global const int *from) {\n"
                         "    *(global int4 *)to = vload4(0, from);\n"
                         "}";
    tg_kernel *kernel;
    CHECK_OK(tg_compile(device, source, "k", &options, &kernel));
    CHECK_OK(copy_words(own_kernel(kernel), 4, 1));
    CHECK_REFUSED(copy_words(kernel, 1, 4), "argument 0", "aligned to 16 bytes");
}

CASE(amd_needs_only_the_alignment_of_a_word, HIP_ONLY) {
    CHECK_OK(copy_words(gpu_kernel("copy_to_vector"), 1, 0));
    CHECK_OK(copy_words(gpu_kernel("copy_from_vector"), 0, 3));
}
