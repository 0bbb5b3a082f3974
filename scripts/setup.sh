#!/usr/bin/env bash
# Installs what `make test` needs. With the argument `bench` it installs what `make bench` needs, and
# with `suites`, what `make test-suites` needs in addition.
# A package that cannot be installed is reported, and its tests are skipped. Under CI=true, that is
# a failure.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
. scripts/packages.sh

failed=0
mkdir -p build

install_opencl_peers() {
    install_conda pocl pocl-cpu=7.1 || failed=1
    [ "$(uname -m)" != x86_64 ] || install_conda intel-opencl intel-opencl-rt=2026.2.0 || failed=1
}

if [ "${1:-}" = bench ]; then
    install_debian clang-19 cmake curl fio g++ libllvm19 lld-19 ocl-icd-opencl-dev python3-venv \
        qemu-user time || failed=1
    install_python benches/requirements.txt || failed=1
    install_python benches/requirements-peers.txt || failed=1
    install_python tests/requirements-cuda.txt || failed=1
    install_opencl_peers
    unpack_debian hashcat hashcat-data || failed=1
    scripts/llama-build.sh llama-bench llama-quantize || failed=1
elif [ "${1:-}" = suites ]; then
    install_opencl_peers
    # piglit's own test program links against this.
    install_debian libegl1 || failed=1
else
    install_debian clang-19 clang-format-19 curl g++ llvm-19 ocl-icd-opencl-dev python3-venv \
        shellcheck valgrind gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user || failed=1
    # Installing mostly waits for the network, so llama.cpp is built meanwhile.
    install_python scripts/llama-requirements.txt || failed=1
    nice scripts/llama-build.sh llama test-backend-ops >build/llama-build.log 2>&1 &
    llama_build=$!
    install_debian libllvm15 libllvm19 oclgrind pocl-opencl-icd || failed=1
    install_debian cmake libstb-dev pkgconf || failed=1
    install_rust_for_aarch64 || failed=1
    install_python tests/requirements.txt || failed=1
    install_packaging || failed=1
    install_windows_zig "$VENV/bin/python" || failed=1
    install_windows_nvrtc "$VENV/bin/python" || failed=1
    install_windows_python || failed=1
    download_ziglang || failed=1
    install_conda actionlint actionlint=1.7.12 || failed=1
    for system in windows macos-arm64 macos-x86_64; do
        scripts/cross.sh $system setup || failed=1
    done
    install_debian clang-tools-19 lld-19 || failed=1
    install_python tests/requirements-cuda.txt || failed=1
    install_conda clang23 clang=23 || failed=1
    install_debian clang-15 || failed=1
    install_conda pocl pocl-cpu=7.1 || failed=1
    install_conda hip hip-runtime-amd=6.3.3 || failed=1
    # hip-runtime-amd has no headers. Debian's are only unpacked, to keep a second HIP off the
    # system.
    unpack_debian hip-headers libamdhip64-dev || failed=1
    install_conda onnxruntime 'onnxruntime-cpp=1.24.2=*cpu' 'onnxruntime=1.24.2=*cpu' onnx || failed=1
    # All of piglit takes 2 GB.
    unpack_debian piglit piglit '*tests/cl/*' '*/cl-program-tester' '*/libpiglitutil'{,_cl}'.so*' || failed=1
    unpack_debian hashcat hashcat-data || failed=1
    # The benchmarks are type-checked against their packages.
    install_python benches/requirements.txt || failed=1
    for component in clippy rustfmt; do
        cargo "${component#rust}" --version >/dev/null 2>&1 || rustup component add $component || failed=1
    done
    [ ! -s build/llama-build.log ] || echo "Waiting for llama.cpp to build; see build/llama-build.log"
    wait $llama_build || { tail build/llama-build.log >&2; failed=1; }
fi
[ $failed -eq 0 ] || [ "${CI:-}" != true ]
