// When LLVM fails, the caller gets LLVM's message and a line number, and the next compile works.

#include <string.h>

#include "ir.h"

CASE(a_parse_error_has_its_line_and_column, 0) {
    CHECK_ERROR(compile_broken(unparsable_ir), TG_ERROR_COMPILE, "<source>:3:13", "never_declared");
    check_compiles();
}

CASE(a_verifier_error_has_the_lines_that_it_quotes, 0) {
    CHECK_ERROR(compile_broken(unverifiable_ir), TG_ERROR_COMPILE, "does not dominate",
                "<source>:9:", "<source>:10:");
    check_compiles();
}

CASE(bad_inline_assembly_is_an_error_at_its_call, 0) {
    CHECK_ERROR(compile_broken(bad_assembly_ir), TG_ERROR_COMPILE, "mnemonic", "<source>:4:");
    check_compiles();
}

CASE(ir_that_makes_llvm_abort_is_an_error, 0) {
    CHECK_ERROR(compile_broken(aborting_ir), TG_ERROR_COMPILE, "Cannot select", "<source>:5:");
    check_compiles();
}

CASE(an_undefined_function_is_named, 0) {
    const char *source =
        "declare void @gone() define void @broken() { call void @gone() ret void }";
    CHECK_ERROR(compile_broken(source), TG_ERROR_COMPILE, "`gone`");
}

CASE(a_compile_that_takes_too_long_is_stopped, 0) {
    configure("TGRT_COMPILE_TIMEOUT", "0.3");
    CHECK_ERROR(compile_broken(endless_ir), TG_ERROR_COMPILE, "TGRT_COMPILE_TIMEOUT");
    CHECK_OK(tg_configure("TGRT_COMPILE_TIMEOUT", NULL));
    check_compiles();
}

CASE(source_and_code_larger_than_any_pipe_get_through, 0) {
    enum { SIZE = 3 << 20 };
    const char *text = memset(scratch(SIZE + 1), 'x', SIZE);
    check_answer(device,
                 formatted("@text = constant [%d x i8] c\"%s\" %s", SIZE, text, unique_ir(7)), 7);
    CHECK_ERROR(compile_broken(text), TG_ERROR_COMPILE, "<source>:1:1");
    check_compiles();
}

CASE(unknown_flags_are_refused, 0) {
    const char *const flags[] = {"-O4", "-O", "-O22", "-ffast-math", ""};
    for (size_t i = 0; i < COUNT(flags); i++) {
        const tg_compile_options options = {
            .struct_size = sizeof options, .flags = &flags[i], .flag_count = 1};
        tg_kernel *kernel;
        CHECK_ERROR(tg_compile(device, saxpy_ir, "saxpy", &options, &kernel),
                    TG_ERROR_INVALID_ARGUMENT, formatted("\"%s\"", flags[i]), "-O3");
    }
}

static bool is_listed(const char *name) {
    const char *const *names;
    size_t count;
    CHECK_OK(tg_device_list(&names, &count));
    while (count && strcmp(names[count - 1], name)) {
        count--;
    }
    return count > 0;
}

static void run_without_llvm(void) {
    const char *const libraries[][2] = {{"/nowhere/libLLVM.so", "No such file"},
                                        {"libm.so.6", "not libLLVM"},
                                        {"/dev/null", "too short"}};
    const tg_compile_options ir = {.struct_size = sizeof ir, .language = TG_LANG_LLVM_IR};
    CHECK(is_listed("LLVM"));
    for (size_t i = 0; i < COUNT(libraries); i++) {
        tg_device *opened;
        tg_kernel *kernel;
        configure("TGRT_LLVM_LIB", libraries[i][0]);
        CHECK_ERROR(tg_device_open("LLVM", &opened), TG_ERROR_UNAVAILABLE, libraries[i][0],
                    libraries[i][1], "TGRT_LLVM_LIB", "install");
        CHECK(!is_listed("LLVM"));
        CHECK_OK(tg_device_open("CPU", &opened));
        CHECK_STATUS(tg_compile(opened, saxpy_ir, "saxpy", &ir, &kernel), TG_ERROR_UNAVAILABLE);
        CHECK_OK(tg_compile(opened, "void nothing(void) {}", "nothing", NULL, &kernel));
    }
    CHECK_OK(tg_configure("TGRT_LLVM_LIB", NULL));
    CHECK(is_listed("LLVM"));
}

// This runs in a child, because listing devices loads OpenCL drivers, which load their own libLLVM.
CASE(with_no_usable_library_llvm_is_unavailable_and_the_cpu_works, 0) {
    check_in_child(run_without_llvm);
}
