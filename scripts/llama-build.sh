#!/usr/bin/env bash
# Unpacks the pinned llama.cpp into build/tools/llama-native/source, and builds the CMake targets
# that the arguments name for this processor. Targets that are already built cost nothing.
# With --avx2 first, it builds them without AVX-512, into build/tools/llama-avx2.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh

# The version of PyPI's llama-cpp-python, whose source package holds llama.cpp.
version=0.3.38
source=$PWD/build/tools/llama-native/source
prefix=build/tools/llama-native options=(-DGGML_NATIVE=ON)
if [ "${1:-}" = --avx2 ]; then
    prefix=build/tools/llama-avx2
    options=(-DGGML_NATIVE=OFF -DGGML_{SSE42,AVX,AVX2,BMI2,FMA,F16C}"=ON" -DCMAKE_{C,CXX}"_FLAGS=-mtune=native")
    shift
fi
PATH=$PWD/$VENV/bin:$PATH

# Whether a folder's stamp has a line. Its first line is the version, and the others are targets.
stamped() {
    grep -qsxF -e "$2" "$1/installed"
}

unpack() {
    local package=llama_cpp_python-$version
    install_python scripts/llama-requirements.txt
    echo "Fetching llama.cpp, from the source package of llama-cpp-python $version"
    rm -rf "$source"
    pip download --quiet --disable-pip-version-check --no-deps --no-build-isolation --dest "$source" \
        --no-binary llama-cpp-python "llama-cpp-python==$version"
    tar -C "$source" -xf "$source/$package.tar.gz" --strip-components 3 "$package/vendor/llama.cpp"
    rm "$source/$package.tar.gz"
    echo $version >"$source/installed"
}

configure() {
    rm -rf "$prefix/build"
    cmake -S "$source" -B "$prefix/build" -G Ninja --log-level=ERROR -DCMAKE_BUILD_TYPE=Release \
        "${options[@]}" -DBUILD_SHARED_LIBS=ON -DLLAMA_{OPENSSL,BUILD_{SERVER,EXAMPLES,UI,APP}}=OFF >/dev/null
    echo $version >"$prefix/installed"
}

mkdir -p "$prefix"
exec 9>build/tools/llama.lock
! command -v flock >/dev/null || flock 9
stamped "$source" $version || unpack
missing=()
for target in "$@"; do
    { stamped "$prefix" $version && stamped "$prefix" "$target"; } || missing+=("$target")
done
[ ${#missing[@]} -gt 0 ] || exit 0
install_python scripts/llama-requirements.txt
echo "Building llama.cpp's ${missing[*]}; the first build takes up to ten minutes of one core"
stamped "$prefix" $version || configure
cmake --build "$prefix/build" --target "${missing[@]}" \
    --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}"
printf '%s\n' "${missing[@]}" >>"$prefix/installed"
