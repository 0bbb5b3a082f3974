// Optimisation levels, and code for other machines.

#include <string.h>

#include "ir.h"

static tg_status compile_for(const char *target, const char *source, const char *flag,
                             tg_binary **out) {
    const tg_compile_options options = {.struct_size = sizeof options,
                                        .language = TG_LANG_LLVM_IR,
                                        .flags = &flag,
                                        .flag_count = flag != NULL};
    return tg_binary_compile(NULL, target, &source, 1, &options, out);
}

static tg_binary_info info_for(const char *target, const char *source) {
    tg_binary *binary;
    tg_binary_info info = {.struct_size = sizeof info};
    CHECK_OK(compile_for(target, source, NULL, &binary));
    CHECK_OK(tg_binary_query(binary, &info));
    return info;
}

static const char *disassembly_for(const char *target, const char *source, const char *flag) {
    tg_binary *binary;
    const char *text;
    CHECK_OK(compile_for(target, source, flag, &binary));
    CHECK_OK(tg_binary_disassemble(binary, &text));
    return text;
}

CASE(every_level_gives_the_same_results, 0) {
    enum { N = 37 };
    for (int level = 0; level <= 3; level++) {
        float values[N];
        tg_buffer *x = zeros(sizeof values), *y = zeros(sizeof values);
        for (int i = 0; i < N; i++) {
            values[i] = (float)i;
        }
        tg_binary *binary;
        tg_kernel *saxpy;
        CHECK_OK(compile_for(NULL, saxpy_ir, formatted("-O%d", level), &binary));
        CHECK_OK(tg_kernel_load(device, binary, "saxpy", &saxpy));
        CHECK_OK(tg_write(x, 0, values, sizeof values));
        CHECK_OK(tg_launch(NULL, saxpy, NULL,
                           ARGS(tg_arg_buffer(y), tg_arg_buffer(x), tg_arg_f32(3), tg_arg_i32(N))));
        CHECK_OK(tg_read(y, 0, values, sizeof values));
        for (int i = 0; i < N; i++) {
            CHECK(values[i] == 3.0f * (float)i);
        }
    }
}

CASE(loops_are_vectorised_for_the_target_unless_optimisation_is_off, 0) {
    CHECK_CONTAINS(disassembly_for("x86-64-v3", saxpy_ir, NULL), "ymm");
    CHECK(!strstr(disassembly_for("x86-64-v3", saxpy_ir, "-O0"), "ymm"));
    CHECK_CONTAINS(disassembly_for("x86-64-v2", saxpy_ir, NULL), "\tmulps");
    CHECK_CONTAINS(disassembly_for("aarch64", saxpy_ir, NULL), ".4s");
}

CASE(straight_line_code_is_vectorised, 0) {
    const char *body = "";
    for (int i = 0; i < 4; i++) {
        body = formatted("%s %%at%d = getelementptr float, ptr %%x, i32 %d\n", body, i, i);
        body = formatted("%s %%old%d = load float, ptr %%at%d\n", body, i, i);
        body = formatted("%s %%new%d = fmul float %%old%d, 3.0\n", body, i, i);
        body = formatted("%s store float %%new%d, ptr %%at%d\n", body, i, i);
    }
    const char *source = formatted("define void @triple(ptr %%x) { %s ret void }", body);
    CHECK_CONTAINS(disassembly_for("x86-64", source, NULL), "mulps");
}

CASE(the_target_overrides_what_the_ir_says_of_the_processor, 0) {
    CHECK(!strstr(disassembly_for("x86-64", overriding_ir, NULL), "vaddps"));
    CHECK_CONTAINS(disassembly_for("x86-64-v3", overriding_ir, NULL), "vaddps");
    CHECK_CONTAINS(disassembly_for("aarch64", overriding_ir, NULL), "fadd");
}

CASE(a_binary_records_the_features_that_it_needs, 0) {
    CHECK_TEXT(info_for("x86-64", saxpy_ir).target, "x86-64");
    CHECK_TEXT(info_for("aarch64+fp16+dotprod", saxpy_ir).target, "aarch64+fp16+dotprod");
    const char *halves = "define half @twice(half %x) { %sum = fadd half %x, %x ret half %sum }";
    CHECK_CONTAINS(disassembly_for("aarch64+fp16", halves, NULL), "fadd\th0");
    CHECK_CONTAINS(disassembly_for("aarch64", halves, NULL), "fadd\ts0");
    // No processor has both TBM and AVX-512.
    tg_binary *binary;
    tg_kernel *kernel;
    CHECK_OK(compile_for("x86-64+tbm+avx512f", saxpy_ir, NULL, &binary));
    CHECK_ERROR(tg_kernel_load(device, binary, "saxpy", &kernel), TG_ERROR_UNSUPPORTED,
                "compile it");
}

CASE(code_for_an_amd_gpu_lists_its_kernels_and_disassembles, 0) {
    const char *const targets[] = {"gfx90a", "gfx1100"};
    for (size_t i = 0; i < COUNT(targets); i++) {
        const tg_binary_info info = info_for(targets[i], amdgpu_ir);
        CHECK_TEXT(info.target, targets[i]);
        CHECK_EQ(info.entry_count, 1);
        CHECK_TEXT(info.entries[0], "fill");
        CHECK_CONTAINS(disassembly_for(targets[i], amdgpu_ir, NULL), "s_endpgm");
        tg_binary *binary;
        tg_kernel *kernel;
        CHECK_OK(tg_binary_load(info.bytes, info.size, &binary));
        CHECK_ERROR(tg_kernel_load(device, binary, "fill", &kernel), TG_ERROR_UNSUPPORTED,
                    targets[i]);
    }
}

CASE(an_unknown_amd_gpu_is_refused_and_so_is_c_for_a_known_one, 0) {
    const char *const targets[] = {"gfx9999", "gfx", "gfx11000", "gfx90z", "gfx90a+avx"};
    const char *source = "void nothing(void) {}";
    tg_binary *binary;
    for (size_t i = 0; i < COUNT(targets); i++) {
        CHECK_ERROR(compile_for(targets[i], amdgpu_ir, NULL, &binary), TG_ERROR_INVALID_ARGUMENT,
                    "unknown target", targets[i]);
    }
    const tg_compile_options c = {.struct_size = sizeof c, .language = TG_LANG_C};
    CHECK_ERROR(tg_binary_compile(NULL, "gfx90a", &source, 1, &c, &binary), TG_ERROR_UNSUPPORTED,
                "LLVM IR");
}
