#!/usr/bin/env bash
# Prints the shell exports that let a program find the library and open every test device.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck disable=SC2016  # The variables are for the shell that evaluates this.
printf 'export LD_LIBRARY_PATH=%q"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\nexport PATH=%q:"$PATH"\n' \
    "$PWD/build/lib" "$PWD/build/bin"

# export_path NAME PATH: prints an export for PATH, if `make setup` has installed it.
export_path() {
    [ ! -e "$2" ] || printf 'export %s=%q\n' "$1" "$PWD/$2"
}

wheels=(build/tools/venv/lib/python3*/site-packages/nvidia)
export_path TGRT_NVRTC_LIB "${wheels[0]}/cu13/lib/libnvrtc.so.13"
export_path TGRT_HIPRTC_LIB build/tools/hip/lib/libhiprtc.so.6
# The stand-in drivers hide any real driver.
export_path TGRT_CUDA_LIB build/sim/libcuda.so.1
export_path TGRT_HIP_LIB build/sim/libamdhip64.so
# Only tests read these: the real HIP runtime, and the folders of cuda.h and hip/hip_runtime_api.h.
export_path TGRT_HIP_REAL_LIB build/tools/hip/lib/libamdhip64.so.6
export_path TGRT_CUDA_INCLUDE "${wheels[0]}/cu13/include"
export_path TGRT_HIP_INCLUDE build/tools/hip-headers/usr/include
# Only tests read these: the FastRPC stand-in, and the DSP program that it runs.
export_path TGRT_FASTRPC_STAND_IN build/sim/libfastrpc.so
export_path TGRT_FASTRPC_SHELL build/sim/fastrpc_shell_3
