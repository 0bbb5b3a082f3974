// The processes that run LLVM, NVRTC and hiprtc. NVIDIA's wheels must be where libtgrt finds them.

#include <stdlib.h>

#include "host.h"

static tg_status compile_for(const char *target, const char *source, const char *flag) {
    const tg_compile_options options = {
        .struct_size = sizeof options, .flags = &flag, .flag_count = flag != NULL};
    tg_binary *binary;
    const tg_status status = tg_binary_compile(NULL, target, &source, 1, &options, &binary);
    if (status == TG_OK) {
        own_binary(binary);
    }
    return status;
}

static tg_status compile_hip(const char *source) { return compile_for("gfx1100", source, NULL); }

// Lays the stand-in out as the HIP SDK is.
static void install_hiprtc(void) {
    const char *root = new_folder();
    CHECK(CreateDirectoryW(to_wide(formatted("%s\\bin", root)), NULL));
    const char *const names[] = {"hiprtc0604.dll", "amd_comgr0604.dll"};
    for (size_t i = 0; i < COUNT(names); i++) {
        CHECK(CopyFileW(to_wide(beside_program("hiprtc_stand_in.dll")),
                        to_wide(formatted("%s\\bin\\%s", root, names[i])), TRUE));
    }
    set_variable("HIP_PATH", root);
}

// Runs a CHILD whose working folder also gets its temporary files, and returns that folder.
static const char *run_with_hiprtc(const char *child) {
    install_hiprtc();
    const char *folder = new_folder();
    run_child(child, folder);
    return folder;
}

static void keep_temporary_files_here(void) {
    wchar_t folder[MAX_PATH];
    CHECK(GetCurrentDirectoryW(COUNT(folder), folder));
    set_variable("TMP", to_utf8(folder));
}

static unsigned long process_that_refuses(const char *source) {
    CHECK_ERROR(compile_hip(source), TG_ERROR_COMPILE, "REFUSED", "in process ");
    return strtoul(strstr(tg_last_error(), "in process ") + strlen("in process "), NULL, 10);
}

static uint32_t cancel_on_third_call(void *calls) { return ++*(int *)calls >= 3; }

CHILD(make_hiprtc_misbehave) {
    keep_temporary_files_here();
    configure("TGRT_HELPER_IDLE", "60");
    CHECK_REFUSED(compile_for("gfx90a", "", NULL), "hiprtc0604.dll knows only gfx1100");
    process_that_refuses("first");
    const unsigned long kept = process_that_refuses("second");
    CHECK_EQ(process_that_refuses("chatter"), kept);
    char *large = memset(scratch(5 * MIB + 1), ' ', 5 * MIB);
    CHECK_ERROR(compile_hip(large), TG_ERROR_COMPILE, "REFUSED");
    CHECK_EQ(process_that_refuses("third"), kept);

    CHECK_ERROR(compile_hip("crash"), TG_ERROR_COMPILE, "hiprtc was killed", "in process ");
    CHECK(process_that_refuses("after") != kept);
    int calls = 0;
    CHECK_OK(tg_compile_set_cancel_check(cancel_on_third_call, &calls));
    CHECK_STATUS(compile_hip("hang"), TG_ERROR_CANCELLED);
    CHECK_OK(tg_compile_set_cancel_check(NULL, NULL));
    process_that_refuses("idle at exit");
}

CASE(a_helper_is_reused_and_its_crash_or_cancellation_leaves_nothing, 0) {
    CHECK_EQ(count_files(run_with_hiprtc("make_hiprtc_misbehave")), 0);
}

CHILD(time_hiprtc_out) {
    keep_temporary_files_here();
    process_that_refuses("found");
    configure("TGRT_COMPILE_TIMEOUT", "0.5");
    CHECK_ERROR(compile_hip("hang"), TG_ERROR_COMPILE, "TGRT_COMPILE_TIMEOUT");
}

CASE(a_helper_that_hangs_is_stopped, 0) {
    CHECK_EQ(count_files(run_with_hiprtc("time_hiprtc_out")), 0);
}

static uint32_t die_on_tenth_call(void *calls) {
    return ++*(int *)calls == 10 && TerminateProcess(GetCurrentProcess(), CHILD_PASSED);
}

CHILD(die_while_hiprtc_hangs) {
    keep_temporary_files_here();
    process_that_refuses("found");
    int calls = 0;
    CHECK_OK(tg_compile_set_cancel_check(die_on_tenth_call, &calls));
    FAIL("the compile returned %d", compile_hip("hang"));
}

CASE(a_helper_ends_with_a_host_that_is_killed, 0) { run_with_hiprtc("die_while_hiprtc_hangs"); }

CASE(a_file_that_is_not_llvm_is_refused_with_the_reason, 0) {
    const char *const libraries[][2] = {{"C:\\nowhere\\LLVM-C.dll", "No such file"},
                                        {beside_program("hiprtc_stand_in.dll"), "not libLLVM"}};
    for (size_t i = 0; i < COUNT(libraries); i++) {
        tg_device *opened;
        configure("TGRT_LLVM_LIB", libraries[i][0]);
        CHECK_ERROR(tg_device_open("LLVM", &opened), TG_ERROR_UNAVAILABLE, libraries[i][0],
                    libraries[i][1], "TGRT_LLVM_LIB", "install");
    }
}

static atomic_int compiles;

static void count_compiles(void *user, uint32_t level, const char *message) {
    (void)user, (void)level;
    compiles += strstr(message, "bytes of CUDA in") != NULL;
}

static void stop_logging(void *unused) { tg_set_log_callback(TG_LOG_INFO, NULL, unused); }

static bool is_cached(const char *source, const char *flag) {
    compiles = 0;
    CHECK_OK(compile_for("sm_90", source, flag));
    return compiles == 0;
}

CASE(nvrtc_compiles_with_its_headers_and_the_cache_follows_includes, 0) {
    CHECK_OK(tg_set_log_callback(TG_LOG_INFO, count_compiles, NULL));
    defer(stop_logging, NULL);
    const char *folder = new_folder(), *flag = formatted("-I%s", folder);
    const char *header = formatted("%s\\value.h", folder);
    const char *source = "#include <cuda_fp16.h>\n#include <value.h>\n"
                         "__device__ half x; __global__ void k() { x = VALUE; }";
    write_at(header, 0, "#define VALUE 1\n", 16);
    CHECK(!is_cached(source, flag));
    CHECK(is_cached(source, flag));
    write_at(header, 0, "#error edited  \n", 16);
    CHECK_ERROR(compile_for("sm_90", source, flag), TG_ERROR_COMPILE, "value.h", "edited");

    const char *dated = "__device__ char now[] = __TIME__; __global__ void k() {}";
    CHECK(!is_cached(dated, NULL));
    CHECK(!is_cached(dated, NULL));
}
