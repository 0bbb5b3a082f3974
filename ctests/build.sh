#!/usr/bin/env bash
# build.sh NAME OUTPUT [FLAG...]: compiles the C test program in ctests/NAME into OUTPUT.
#
# `cargo test` and the Makefile both build through this script. The caller chooses the compiler with
# CC, and passes a -L flag for the folder that holds the library. An OUTPUT that ends in .exe
# or .dll is for Windows.
set -euo pipefail
name=${1:?usage: $0 NAME OUTPUT [FLAG...]} output=${2:?usage: $0 NAME OUTPUT [FLAG...]}
ctests=$(dirname "$0")

system=posix
# DWARF 4, because Debian 12's valgrind cannot read the DWARF 5 that clang writes.
flags=(-gdwarf-4 -pthread)
libraries=(-lm -ldl)
if [[ $output == *.exe || $output == *.dll ]]; then
    system=windows
    # The program must run without MinGW's own DLLs.
    flags=(-g -static-libgcc) libraries=("-Wl,-Bstatic" -lpthread "-Wl,-Bdynamic")
fi

folders=("$name" support "support/$system")
link=(-ltgrt)
case $name in
conformance | fastrpc | faults | gpu | windows) folders+=(support/dialects support/harness) ;;
soak | walk) folders+=(support/dialects support/fixtures) ;;
llvm/pocl | opencl) link+=(-lOpenCL) ;;
# This program loads libtgrt with dlopen, so it must not be linked to it.
host_process/unload) folders=("$name") link=() ;;
opencl_layer/layer | windows/hiprtc_stand_in | windows/planted) folders=("$name") link=(-shared -fPIC) ;;
esac

inputs=(-I "$ctests/../include")
for folder in "${folders[@]}"; do
    inputs+=(-I "$ctests/$folder" "$ctests/$folder"/*.c)
done

mkdir -p "$(dirname "$output")"
# shellcheck disable=SC2086  # CC may be several words, such as `ccache cc`.
exec ${CC:-cc} -std=c11 -D_GNU_SOURCE -D_DARWIN_C_SOURCE -Wall -Wextra -Wpedantic -Werror "${flags[@]}" \
    "${inputs[@]}" -o "$output" "${@:3}" ${link[@]+"${link[@]}"} "${libraries[@]}"
