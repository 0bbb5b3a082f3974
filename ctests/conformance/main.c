// The conformance suite: what every device must do, as the C ABI shows it.
//
//     conformance DEVICE [NAME_FILTER]
//
// CONFORMANCE_SMALL=1 skips the large cases, for valgrind and for simulators.
// CONFORMANCE_LANGUAGE=opencl gives the device OpenCL C wherever a case asks for its own language.

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"

// valgrind rounds to nearest whatever the mode.
static bool rounding_mode_applies(void) {
    volatile float one = 1, nearest = one / 3;
    fesetround(FE_DOWNWARD);
    volatile float down = one / 3;
    fesetround(FE_TONEAREST);
    return down != nearest;
}

static bool has_doubles = true, has_files;

// Only OpenCL makes double precision optional.
static void probe_doubles(tg_device *probed) {
    const char *source = "#ifndef cl_khr_fp64\n#error no doubles\n#endif\nkernel void k(void) {}";
    tg_kernel *kernel = NULL;
    if (!strcmp(device_info.kind, "CL") &&
        tg_compile(probed, source, "k", NULL, &kernel) != TG_OK) {
        CHECK_CONTAINS(tg_last_error(), "no doubles");
        has_doubles = false;
    }
    CHECK_OK(tg_kernel_free(kernel));
}

static const char *skip_reason(unsigned needs) {
    const bool cuda = device_info.native_language == TG_LANG_CUDA,
               hip = device_info.native_language == TG_LANG_HIP;
    const struct {
        unsigned capability;
        bool present;
        const char *reason_if_absent;
    } capabilities[] = {
        {KERNELS, dialect != NULL, "the device runs no kernels"},
        {PLAIN_FUNCTIONS, dialect && dialect->plain_functions, "kernels are not plain functions"},
        {HOST_CODE, !strcmp(device_info.kind, "CPU") || !strcmp(device_info.kind, "LLVM"),
         "kernels are not host code"},
        {C_SOURCE, device_info.native_language == TG_LANG_C, "the language is not C"},
        {WORK_ITEMS, dialect && !dialect->plain_functions, "groups have one work-item"},
        {OPENCL_C, device_info.native_language == TG_LANG_OPENCL, "the language is not OpenCL C"},
        {HOST_VISIBLE, device_info.flags & TG_DEVICE_HOST_VISIBLE,
         "the host cannot address the device's memory"},
        {HOST_MEMORY, strcmp(device_info.kind, "DSP"), "kernels cannot reach the host's memory"},
        {SUB_BUFFERS, !strcmp(device_info.kind, "CL"), "a view may start anywhere"},
        {DOUBLES, has_doubles, "the device has no double precision"},
        {TYPED_SCALARS, !hip, "the code does not record the types of scalars"},
        {TYPED_POINTERS, !cuda, "the code does not tell 64-bit integers from pointers"},
        {POINTEE_ALIGNMENT, !cuda && !hip, "the code does not record what pointers point to"},
        {IMAGES, device_info.max_image_size[0] > 0, "the device has no images"},
        {IMAGES_OVER_BUFFERS, device_info.image_pitch_alignment > 0, "no images over buffers"},
        {FILES, has_files, "the library was built without DISK"},
        {LARGE, !getenv("CONFORMANCE_SMALL"), "CONFORMANCE_SMALL is set"},
        {LARGE, device_info.max_buffer_size >= 6 * GIB, "the largest buffer is under 6 GiB"},
        {ADDRESS_LIMIT, can_limit_address_space(), "the address space cannot be limited here"},
        {DISASSEMBLER, has_disassembler(), "no disassembler is installed"},
        {ROUNDING_MODES, rounding_mode_applies(), "the rounding mode has no effect here"},
    };
    for (size_t i = 0; i < COUNT(capabilities); i++) {
        unsigned capability = capabilities[i].capability;
        if ((needs & capability) == capability && !capabilities[i].present) {
            return capabilities[i].reason_if_absent;
        }
    }
    return NULL;
}

bool device_has(unsigned needs) { return !skip_reason(needs); }

static void open_for_case(void) {
    device = open_device(device_name);
    default_queue = queue_of(device);
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s DEVICE [NAME_FILTER]\n", argv[0]);
        return 2;
    }
    device_name = argv[1];
    // This device stays open, because it owns the strings in `device_info`.
    tg_device *described_device;
    CHECK_OK(tg_device_open(device_name, &described_device));
    CHECK_OK(tg_device_query(described_device, &device_info));
    const char *language = getenv("CONFORMANCE_LANGUAGE");
    if (language) {
        CHECK_TEXT(language, "opencl");
        device_info.native_language = language_override = TG_LANG_OPENCL;
    }
    dialect = find_dialect(device_info.native_language);
    if (device_info.native_language && !dialect) {
        FAIL("the suite has no prelude for language %u", device_info.native_language);
    }
    probe_doubles(described_device);
    has_files = has_disk_device();
    printf("%s: %s\n", device_info.name, device_info.description);
    const struct hooks hooks = {skip_reason, open_for_case, finish_queued_work};
    int status = run_cases(&hooks, argv[2]);
    CHECK_OK(tg_device_close(described_device));
    if (device_info.flags & TG_DEVICE_SIMULATED) {
        wait_for_idle_threads();
    }
    return status;
}
