// Loading modules, and the checks on a launch.

#include <stdio.h>

#include "fixture.h"

static char error_log[256];

static CUresult load(const char *image) {
    CUjit_option keys[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {error_log, (void *)sizeof error_log};
    CUmodule loaded;
    CUresult status = cuModuleLoadDataEx(&loaded, image, 2, keys, values);
    CHECK((size_t)values[1] == strlen(error_log));
    return status;
}

#define PTX(version, target) ".version " version "\n.target " target "\n.address_size 64\n"

CASE(only_ptx_for_this_driver_and_device_loads) {
    start();
    OK(load(PTX("9.0", "sm_80")));
    RETURNS(load(PTX("9.1", "sm_90")), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    CHECK(strstr(error_log, "9.1"));
    RETURNS(load(PTX("9.0", "sm_100")), CUDA_ERROR_INVALID_PTX);
    CHECK(strstr(error_log, "sm_100"));
    RETURNS(load(PTX("7.5", "sm_90")), CUDA_ERROR_INVALID_PTX);
    RETURNS(load(PTX("VERSION", "TARGET")), CUDA_ERROR_INVALID_PTX);
    CHECK(strstr(error_log, "line 1"));
    RETURNS(load("\177ELF\2\1\1"), CUDA_ERROR_NO_BINARY_FOR_GPU);
    RETURNS(cuModuleGetFunction(&append, module, "absent"), CUDA_ERROR_NOT_FOUND);
}

CASE(an_older_driver_accepts_only_older_ptx) {
    setenv("TGRT_SIM_CUDA_VERSION", "12080", 1);
    start();
    OK(load(PTX("8.7", "sm_90")));
    RETURNS(load(PTX("8.8", "sm_90")), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
}

static CUresult launch_shape(unsigned grid_y, unsigned block_x, unsigned block_z, unsigned shared) {
    void *params[] = {&cell_address, &(int){1}};
    return cuLaunchKernel(append, 1, grid_y, 1, block_x, 1, block_z, shared, stream, params, NULL);
}

CASE(shapes_and_shared_memory_have_limits) {
    start();
    const CUresult invalid = CUDA_ERROR_INVALID_VALUE;
    const CUfunction_attribute dynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    OK(launch_shape(65535, 4, 64, 48 << 10));
    REFUSED(launch_shape(0, 1, 1, 0), invalid, "grid");
    REFUSED(launch_shape(65536, 1, 1, 0), invalid, "grid");
    REFUSED(launch_shape(1, 1, 65, 0), invalid, "block");
    REFUSED(launch_shape(1, 257, 1, 0), invalid, "limit is 256");
    REFUSED(launch_shape(1, 1, 1, (48 << 10) + 1), invalid, "shared memory");
    REFUSED(cuFuncSetAttribute(append, dynamic, (227 << 10) + 1), invalid, "room");
    OK(cuFuncSetAttribute(append, dynamic, 227 << 10));
    OK(launch_shape(1, 1, 1, 227 << 10));
    OK(cuFuncSetAttribute(function("append"), dynamic, 16));
    REFUSED(launch_shape(1, 1, 1, 17), invalid, "shared memory");
}

CASE(packed_arguments_have_no_tail_padding) {
    start();
    struct {
        CUdeviceptr address;
        int digit;
    } packed = {cell_address, 6};
    size_t size = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    REFUSED(cuLaunchKernel(append, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra),
            CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "takes 12");
    size = 12;
    REFUSED(cuLaunchKernel(append, 1, 1, 1, 1, 1, 1, 0, stream, extra, extra), 1, "both");
    OK(cuLaunchKernel(append, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
    packed.digit = 7;
    CHECK(read_int(cell_address) == 6);
}

// The offsets are those in the cubins that ptxas makes for sm_90.
CASE(over_aligned_parameters_are_where_ptxas_puts_them) {
    start();
    const size_t alignments[] = {32, 64, 128}, offsets[] = {16, 48, 112};
    for (int i = 0; i < 3; i++) {
        char text[512];
        snprintf(
            text, sizeof text,
            PTX("8.0", "sm_90") ".entry k(.param .align %zu .b8 s[128], .param .u64 p,"
                                ".param .u32 n) { .reg .b64 a; .reg .b32 b, c;"
                                "ld.param.u64 a, [p]; ld.param.u32 b, [s]; ld.param.u32 c, [n];"
                                "add.s32 b, b, c; st.global.u32 [a], b; ret; }",
            alignments[i]);
        CUmodule loaded;
        CUfunction kernel;
        OK(cuModuleLoadDataEx(&loaded, text, 0, NULL, NULL));
        OK(cuModuleGetFunction(&kernel, loaded, "k"));
        char packed[256] = {0};
        packed[offsets[i]] = 10;
        memcpy(packed + offsets[i] + 128, &cell_address, 8);
        packed[offsets[i] + 136] = (char)i;
        size_t size = offsets[i] + 140;
        void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                         CU_LAUNCH_PARAM_END};
        OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
        CHECK(read_int(cell_address) == 10 + i);
    }
}
