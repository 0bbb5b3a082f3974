#!/usr/bin/env bash
# test-windows.sh [--full] [PART...]: builds libtgrt for Windows and tests it. On Linux the tests
# run under Wine. On Windows this needs Git's bash, MinGW's gcc and Rust's windows-gnu target.
#
# The parts are: conformance, windows, cuda, programs and rust. Without --full, each runs a sample.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
. scripts/packages.sh
. scripts/steps.sh

TARGET=x86_64-pc-windows-gnu
arguments=("$@") full=
if [ "${1:-}" = --full ]; then
    full=1
    shift
fi

if [ "$(uname -s)" != Linux ]; then
    tools='' python=python runner=()
    native_path() { cygpath -aw "$1"; }
elif [ "$(uname -m)" != x86_64 ]; then
    echo "Wine runs the Windows build only on x86-64."
    exit
elif [ -z "${TESTING_UNDER_WINE:-}" ]; then
    if ! scripts/cross.sh windows setup; then
        skipped_steps+=("Windows (Wine, MinGW or Rust's standard library is not installed)")
        finish
        exit
    fi
    TESTING_UNDER_WINE=1 exec scripts/cross.sh windows exec "$0" "${arguments[@]}"
else
    tools=x86_64-w64-mingw32- python=$VENV/bin/python
    runner=("$PWD/scripts/run-in-wine.sh")
    native_path() { realpath -m "$1" | sed 's|^|Z:|; s|/|\\|g'; }
    # A crash must end the program, and not wait in Wine's debugger.
    export WINEDLLOVERRIDES=winedbg.exe=d
    # Every file operation goes through Wine's server, which is slow on a busy machine.
    export CASE_TIMEOUT=${CASE_TIMEOUT:-300}
    # The server exits by itself, a few seconds after its last program.
    trap 'timeout 20 "$(dirname "$WINE")/wineserver" --wait' EXIT
fi

# Optimising would take longer than the tests do.
export CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=0
built=${CARGO_TARGET_DIR:-target}/$TARGET/debug
folder=build/windows-tests
zig=build/tools/zig-windows nvrtc=build/tools/nvrtc-windows

build_library() {
    rm -rf $folder && mkdir -p $folder &&
        cargo build --locked --target $TARGET &&
        cp "$built"/{tgrt.dll,libtgrt.dll.a,tgrt.exe} $folder
}

# build_c NAME FILE: builds a program of ctests/.
build_c() {
    [ -e "$folder/$2" ] || CC=${tools}gcc ctests/build.sh "$1" "$folder/$2" -L$folder
}

# prints PATTERN PROGRAM ARGUMENT...: runs a program of $folder. It must succeed, and a line of its
# output must match, because a program that crashes under Wine can exit with status 0.
prints() {
    # Wine's background processes would keep a pipe open.
    local log=$folder/output.txt
    if "${runner[@]}" "$folder/$2" "${@:3}" >$log 2>&1 </dev/null &&
        ! grep -E 'stand-in: (violation|leak):' $log && grep -E "$1" $log; then
        return
    fi
    grep -Ev ' \.\.\. (ok$|skipped: )' $log
    echo "${*:2} failed, or did not print: $1"
    return 1
}

PASSED='^[1-9][0-9]* passed, 0 failed, [0-9]+ skipped$'

# Naming the compiler saves a search at each of the suite's many compiles. Other parts do search.
suite() {
    build_c conformance conformance.exe &&
        TGRT_CC=$(native_path $zig/ziglang/zig.exe) prints "$PASSED" conformance.exe "$@"
}

small_suite() { CONFORMANCE_SMALL=1 suite "$@"; }

part_conformance() {
    if [ "$full" ]; then
        step "conformance on Windows" suite CPU
        TGRT_THREADS=1 step "conformance on Windows, with one thread" small_suite CPU
        CONFORMANCE_LANGUAGE=opencl step "conformance on Windows, in OpenCL C" small_suite CPU
    else
        step "conformance on Windows" small_suite CPU
        CONFORMANCE_LANGUAGE=opencl step "work-groups on Windows, in OpenCL C" small_suite CPU group
    fi
}

windows_cases() {
    build_c windows windows.exe && build_c windows/planted planted.dll &&
        build_c windows/hiprtc_stand_in hiprtc_stand_in.dll &&
        PYTHONPATH=$(native_path $nvrtc) prints "$PASSED" windows.exe
}

part_windows() { step "what is particular to Windows" windows_cases; }

# The stand-in has a folder of its own, so that only the programs that ask for it find it.
build_stand_in() {
    cargo build --locked --target $TARGET --manifest-path sim/Cargo.toml --package tgrt-sim-cuda &&
        install -D "${CARGO_TARGET_DIR:-sim/target}/$TARGET/debug/tgrt_sim_cuda.dll" $folder/sim/nvcuda.dll
}

cuda_suite() {
    TGRT_CUDA_LIB=$(native_path $folder/sim/nvcuda.dll) PYTHONPATH=$(native_path $nvrtc) TGRT_SIM_SEED=6 \
        small_suite CUDA
}

part_cuda() {
    step "CUDA stand-in for Windows" build_stand_in
    CONFORMANCE_LANGUAGE=opencl step "conformance on the stand-in nvcuda.dll, in OpenCL C" cuda_suite
    [ ! "$full" ] || step "conformance on the stand-in nvcuda.dll, in CUDA" cuda_suite
}

cpp_example() {
    "${tools}g++" -std=c++17 -Wall -Wextra -Werror -static -Iinclude examples_c/hello_cpp.cpp \
        $folder/tgrt.dll -o $folder/hello_cpp.exe && prints "$1" hello_cpp.exe
}

# run_bundle FILE: runs a bundle of tests/fixtures/counter.json with the tool, and checks the result.
run_bundle() {
    {
        printf '\x93NUMPY\1\0\x37\0%s\n' "{'descr': '<i4', 'fortran_order': False, 'shape':(4,)}"
        head -c 12 /dev/zero
        printf '\1\0\0\0'
    } >$folder/x.npy
    rm -f $folder/y.npy
    prints 'y\.npy' tgrt.exe run "$1" --function step --input x=$folder/x.npy --variable n=4 --output $folder &&
        [ "$(tail -c 16 $folder/y.npy | od -An -td4 | xargs)" = "15 63 143 319" ]
}

part_programs() {
    step "C++ on Windows" cpp_example '^2.5 5 7.5 10'
    step "the tool on Windows" prints '^CPU ' tgrt.exe devices
    step "a bundle from Linux, compiled again on Windows" run_bundle tests/fixtures/v1.tgrt
    # This bundle has no source to compile.
    step "a bundle for all three systems, on Windows" run_bundle tests/fixtures/v1-systems.tgrt
}

part_rust() {
    local test=(cargo test --locked --no-fail-fast --target "$TARGET")
    if [ "$full" ]; then
        step "Rust tests on Windows" "${test[@]}"
    else
        step "unit tests on Windows" "${test[@]}" --lib --test systems
        # Most of the others start with an empty cache, and spend their time in the compiler.
        step "files and queues on Windows" "${test[@]}" --test robustness -- disk:: safetensors:: shards:: queues::
    fi
}

if ! install_windows_zig "$python" || ! install_windows_nvrtc "$python"; then
    skipped_steps+=("Windows (zig or NVRTC for Windows is not installed)")
elif ! build_library; then
    failed_steps+=("build for Windows")
else
    # None of the caller's settings name Windows files.
    unset "${!TGRT_@}"
    TGRT_CACHE_DIR=$(native_path $folder/cache) WINEPATH=$(native_path $zig/ziglang)
    export TGRT_CACHE_DIR WINEPATH PATH=$PATH:$PWD/$zig/ziglang
    [ $# -gt 0 ] || set -- conformance windows cuda programs rust
    for part; do "part_$part"; done
fi
finish
