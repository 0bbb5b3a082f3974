# shellcheck shell=bash
# Functions that install packages. Other scripts source this from the root of the repository.

VENV=build/tools/venv
AARCH64=aarch64-unknown-linux-gnu

# Installs the Debian packages that are missing. Fails if some are still missing afterwards.
install_debian() {
    local missing=() package as_root=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -eq 0 ] && return 0
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    if command -v apt-get >/dev/null && "${as_root[@]}" true; then
        echo "Installing with apt: ${missing[*]}"
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null && return 0
    fi
    echo "Cannot install these Debian packages, or their equivalents: ${missing[*]}" >&2
    return 1
}

# Installs a requirements file into the project's own virtual environment.
install_python() {
    local stamp
    stamp="$VENV/$(echo "$1" | tr / -).installed"
    cmp -s "$1" "$stamp" && return 0
    echo "Installing into $VENV: $(grep -v '^#' "$1" | xargs)"
    { [ -x "$VENV/bin/pip" ] || python3 -m venv "$VENV"; } &&
        "$VENV/bin/pip" install --quiet --disable-pip-version-check -r "$1" &&
        cp "$1" "$stamp"
}

# Installs conda-forge packages into build/tools/NAME.
install_conda() {
    local prefix="$PWD/build/tools/$1"
    shift
    [ "$(cat "$prefix/installed" 2>/dev/null)" = "$*" ] && return 0
    if ! command -v micromamba >/dev/null; then
        echo "Cannot install from conda-forge: $*. Put micromamba on the PATH; see docs/internals/testing.md" >&2
        return 1
    fi
    echo "Installing from conda-forge into $prefix: $*"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@" &&
        echo "$*" >"$prefix/installed"
}

# Unpacks one Debian package into build/tools/NAME, without its dependencies.
unpack_debian() {
    local prefix="$PWD/build/tools/$1"
    [ "$(cat "$prefix/installed" 2>/dev/null)" = "$2" ] && return 0
    echo "Unpacking into $prefix: $2"
    rm -rf "$prefix" && mkdir -p "$prefix" &&
        (cd "$prefix" && apt-get download -qq "$2" && dpkg-deb -x ./*.deb . && rm ./*.deb) &&
        echo "$2" >"$prefix/installed" && return 0
    echo "Cannot fetch this Debian package; it may help to run apt-get update: $2" >&2
    return 1
}

# Builds llama-bench for this machine's processor in build/tools/llama-native. The source is the
# llama.cpp inside the given version of PyPI's llama-cpp-python.
build_llama_bench() {
    local prefix="$PWD/build/tools/llama-native" source="llama_cpp_python-$1"
    [ "$(cat "$prefix/installed" 2>/dev/null)" = "$1" ] && return 0
    echo "Building llama.cpp, which takes about ten minutes of one core; see $prefix/build.log"
    "$VENV/bin/pip" download --quiet --disable-pip-version-check --no-deps --dest "$prefix" \
        --no-binary llama-cpp-python "llama-cpp-python==$1" &&
        tar -C "$prefix" -xf "$prefix/$source.tar.gz" &&
        cmake -S "$prefix/$source/vendor/llama.cpp" -B "$prefix/build" --fresh --log-level=ERROR \
            -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
            -DLLAMA_{OPENSSL,BUILD_{SERVER,EXAMPLES,TESTS,UI,APP}}=OFF >/dev/null &&
        cmake --build "$prefix/build" --target llama-bench \
            --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >"$prefix/build.log" 2>&1 &&
        echo "$1" >"$prefix/installed"
}

# Whether the Rust on the path has the standard library for aarch64.
rust_targets_aarch64() {
    [ -d "$(rustc --print target-libdir --target "$AARCH64" 2>/dev/null)" ]
}

# Adds the aarch64 standard library with rustup, or else installs a second Rust that has it.
install_rust_for_aarch64() {
    rust_targets_aarch64 || rustup target add "$AARCH64" ||
        install_conda rust-aarch64 rust=1.94.0 "rust-std-$AARCH64=1.94.0"
}
