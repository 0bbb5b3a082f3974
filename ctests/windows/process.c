// What libtgrt does to its host process: memory protection, DLLs, child processes and exit.

#include <stdlib.h>

#include "host.h"

static DWORD protection_at(uint64_t address) {
    MEMORY_BASIC_INFORMATION region;
    CHECK(VirtualQuery((void *)address, &region, sizeof region));
    return region.Protect;
}

static size_t writable_and_executable_bytes(void) {
    size_t total = 0;
    MEMORY_BASIC_INFORMATION region;
    for (char *at = NULL; VirtualQuery(at, &region, sizeof region); at += region.RegionSize) {
        if (region.State == MEM_COMMIT &&
            region.Protect & (PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY)) {
            total += region.RegionSize;
        }
    }
    return total;
}

CASE(no_page_is_both_writable_and_executable, 0) {
    const size_t before = writable_and_executable_bytes();
    // This kernel has writable data beside its code.
    tg_kernel *count_up = compile_on(device, host_kernels, "count_up");
    CHECK_OK(tg_launch(NULL, count_up, NULL, NULL, 0));
    CHECK_OK(tg_sync(device));
    tg_kernel_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_kernel_query(count_up, &info));
    CHECK_EQ(protection_at(info.native), PAGE_EXECUTE_READ);
    CHECK_EQ(protection_at((uintptr_t)describe(zeros(4 * MIB)).host_pointer), PAGE_READWRITE);
    CHECK_EQ(writable_and_executable_bytes(), before);
}

CASE(the_dsp_is_unavailable, 0) {
    tg_device *dsp;
    CHECK_ERROR(tg_device_open("DSP", &dsp), TG_ERROR_UNAVAILABLE, "DSP", "Linux");
    CHECK_ERROR(tg_device_open("DSP:SIM", &dsp), TG_ERROR_UNAVAILABLE, "DSP", "Linux");
}

CHILD(compile_well_and_badly) {
    configure("TGRT_CACHE_LIMIT", "0");
    open_tested_device();
    new_kernel("store");
    tg_kernel *kernel;
    CHECK_STATUS(tg_compile(device, source_in(dialect, broken_kernel), "broken", NULL, &kernel),
                 TG_ERROR_COMPILE);
    const tg_compile_options opencl = {.struct_size = sizeof opencl, .language = TG_LANG_OPENCL};
    CHECK_OK(tg_compile(device, "kernel void k(global int *x) { *x = 1; }", "k", &opencl, &kernel));
    own_kernel(kernel);
}

CHILD(compile_with_temporary_files_here) {
    wchar_t folder[MAX_PATH];
    CHECK(GetCurrentDirectoryW(COUNT(folder), folder));
    set_variable("TMP", to_utf8(folder));
    set_variable("TEMP", to_utf8(folder));
    compile_well_and_badly();
}

CASE(compiling_leaves_no_process_and_no_file, 0) {
    const char *folder = new_folder();
    run_child("compile_with_temporary_files_here", folder);
    CHECK_EQ(count_files(folder), 0);
}

static DWORD count_inheritable_handles(void) {
    DWORD count = 0, flags;
    for (uintptr_t handle = 4; handle < 1 << 14; handle += 4) {
        count += GetHandleInformation((HANDLE)handle, &flags) && flags & HANDLE_FLAG_INHERIT;
    }
    return count;
}

CASE(no_handle_of_the_library_is_inherited_by_the_hosts_children, 0) {
    const DWORD before = count_inheritable_handles();
    configure("TGRT_CACHE_LIMIT", "0");
    tg_buffer *mapped;
    CHECK_OK(tg_map(device, file_buffer(new_file("data", 4), 4), NULL, &mapped));
    CHECK_OK(launch_with(NULL, new_kernel("store"), own_buffer(mapped), 1));
    CHECK_EQ(count_inheritable_handles(), before);
}

CHILD(use_every_device) {
    const char *const *names;
    size_t count;
    CHECK_OK(tg_device_list(&names, &count));
    const char *const kinds[] = {"LLVM", "CL", "CUDA", "HIP"};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        tg_device *opened = NULL;
        const tg_status status = tg_device_open(kinds[i], &opened);
        CHECK(status == TG_OK || status == TG_ERROR_UNAVAILABLE);
        CHECK_OK(tg_device_close(opened));
    }
    compile_well_and_badly();
}

CHILD(load_by_the_default_search) { CHECK(LoadLibraryW(L"control.dll")); }

CASE(a_dll_or_compiler_in_the_working_folder_is_not_used, 0) {
    const char *folder = new_folder(), *marker = formatted("%s\\loaded", folder);
    const char *const names[] = {"nvcuda.dll",        "OpenCL.dll",        "amdhip64.dll",
                                 "amdhip64_6.dll",    "amdhip64_7.dll",    "LLVM-C.dll",
                                 "nvrtc64_120_0.dll", "nvrtc64_130_0.dll", "control.dll",
                                 "clang.exe",         "zig.exe",           "cc.exe"};
    for (size_t i = 0; i < COUNT(names); i++) {
        CHECK(CopyFileW(to_wide(beside_program("planted.dll")),
                        to_wide(formatted("%s\\%s", folder, names[i])), TRUE));
    }
    run_child("use_every_device", folder);
    CHECK(!delete_file(marker));
    run_child("load_by_the_default_search", folder);
    CHECK(delete_file(marker));
}

#define CALL(library, name, ...)                                                                   \
    CHECK_EQ(((__typeof__(&name))(void (*)(void))GetProcAddress(library, #name))(__VA_ARGS__),     \
             TG_OK)

// Queues two launches that each set `state[0]` and wait for `state[1]`, and returns during the
// first.
static void start_spinning(HMODULE library, atomic_int *state) {
    const char *source = "void k(_Atomic int *s) { s[0]++; while (!s[1]) {} s[0]++; }";
    tg_device *cpu;
    tg_kernel *kernel;
    tg_buffer *buffer;
    CALL(library, tg_device_open, "CPU", &cpu);
    CALL(library, tg_compile, cpu, source, "k", NULL, &kernel);
    CALL(library, tg_wrap, cpu, state, 2 * sizeof *state, NULL, &buffer);
    CALL(library, tg_launch, NULL, kernel, NULL, ARGS(tg_arg_buffer(buffer)));
    CALL(library, tg_launch, NULL, kernel, NULL, ARGS(tg_arg_buffer(buffer)));
    while (state[0] != 1) {
        Sleep(1);
    }
}

// The program is linked to tgrt.dll, so only a copy can lose its last reference.
CHILD(free_the_library_during_a_launch) {
    static atomic_int state[2];
    CHECK(CopyFileW(to_wide(beside_program("tgrt.dll")), L"copy.dll", TRUE));
    HMODULE library = LoadLibraryW(L".\\copy.dll");
    CHECK(library);
    start_spinning(library, state);
    CHECK(FreeLibrary(library));
    state[1] = 1;
    while (state[0] != 4) {
        Sleep(1);
    }
}

CASE(queued_work_outlives_free_library, 0) {
    run_child("free_the_library_during_a_launch", new_folder());
}

CHILD(exit_during_a_launch) {
    static atomic_int state[2];
    CHECK_OK(tg_configure("TGRT_TRACE", "trace.json"));
    start_spinning(GetModuleHandleW(L"tgrt.dll"), state);
}

CASE(a_process_exits_with_work_in_flight, 0) { run_child("exit_during_a_launch", new_folder()); }

static DWORD WINAPI compile_for_ever(void *unused) {
    (void)unused;
    // The compiler expands 2^40 macros.
    char source[2048] = "#define M0\n", *end = source + strlen(source);
    for (int i = 1; i <= 40; i++) {
        end += sprintf(end, "#define M%d M%d M%d\n", i, i - 1, i - 1);
    }
    strcpy(end, "M40 void k(void) {}");
    tg_kernel *kernel;
    return tg_compile(device, source, "k", NULL, &kernel);
}

CHILD(exit_during_a_compile) {
    open_tested_device();
    new_kernel("store");
    HANDLE thread = CreateThread(NULL, 0, compile_for_ever, NULL, 0, NULL);
    CHECK_EQ(WaitForSingleObject(thread, 2000), WAIT_TIMEOUT);
}

CASE(a_compiler_ends_with_its_host, 0) { run_child("exit_during_a_compile", new_folder()); }
