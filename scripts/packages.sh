# shellcheck shell=bash
# Functions that install packages. Other scripts source this from the root of the repository.

VENV=build/tools/venv
# ziglang has an environment of its own, because the tests of a missing compiler must not find it.
PACKAGING_VENV=build/tools/packaging
AARCH64=aarch64-unknown-linux-gnu
# The oldest systems that the release files run on.
export OLDEST_GLIBC=2.28 OLDEST_MACOS=13.0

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

# Installs zig and the tools that make release files. build/tools/zig/ziglang is zig's folder.
install_packaging() {
    VENV=$PACKAGING_VENV install_python packaging/requirements.txt || return
    [ ! -e build/tools/zig/ziglang ] || return 0
    mkdir -p build/tools/zig
    (cd build/tools/zig && ln -sf ../packaging/lib/python3*/site-packages/ziglang .)
}

# Downloads ziglang's wheel into build/tools/wheels, so that tests can run pip without a network.
download_ziglang() {
    local package
    package=$(grep ^ziglang packaging/requirements.txt)
    compgen -G "build/tools/wheels/${package/==/-}-*" >/dev/null ||
        "$VENV/bin/pip" download --quiet --disable-pip-version-check --dest build/tools/wheels "$package"
}

# Unpacks ziglang's wheel for Windows into build/tools/zig-windows, with the given Python.
install_windows_zig() {
    install_windows_wheels "$1" zig-windows "$(grep ^ziglang packaging/requirements.txt)"
}

# The same for NVRTC and CUDA's headers, in build/tools/nvrtc-windows.
install_windows_nvrtc() {
    # shellcheck disable=SC2046  # Each line is a package.
    install_windows_wheels "$1" nvrtc-windows $(grep -E '^nvidia-cuda-(nvrtc|runtime)==' tests/requirements-cuda.txt)
}

# install_windows_wheels PYTHON NAME PACKAGE...: unpacks Windows wheels into build/tools/NAME.
install_windows_wheels() {
    local python=$1 folder=build/tools/$2
    shift 2
    [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ] && return 0
    echo "Installing into $folder: $* for Windows"
    rm -rf "$folder"
    "$python" -m pip install --quiet --disable-pip-version-check --no-compile \
        --target "$folder" --platform win_amd64 --only-binary :all: "$@" &&
        echo "$*" >"$folder/installed"
}

# Installs Python for Windows into build/tools/python-windows, to run the package's tests in Wine.
install_windows_python() {
    local prefix=build/tools/python-windows
    # Later versions of Python call functions that Wine 8 lacks.
    install_conda python-windows --platform win-64 python=3.11 || return
    [ -d $prefix/Lib/site-packages/numpy ] ||
        "$VENV/bin/pip" install --quiet --disable-pip-version-check --no-compile --only-binary :all: \
            --platform win_amd64 --python-version 3.11 --target $prefix/Lib/site-packages \
            colorama numpy pytest safetensors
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

# unpack_debian NAME PACKAGE [PATTERN...]: unpacks a Debian package, or only the paths that match,
# into build/tools/NAME. Its dependencies are not installed.
unpack_debian() {
    local prefix="$PWD/build/tools/$1"
    [ "$(cat "$prefix/installed" 2>/dev/null)" = "$2" ] && return 0
    echo "Unpacking into $prefix: $2"
    rm -rf "$prefix" && mkdir -p "$prefix" &&
        (cd "$prefix" && apt-get download -qq "$2" &&
            dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards "${@:3}" && rm ./*.deb) &&
        echo "$2" >"$prefix/installed" && return 0
    echo "Cannot fetch this Debian package; it may help to run apt-get update: $2" >&2
    return 1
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

# Builds the two objects that rustc adds to every program for MinGW, from FOLDER into FOLDER/lib.
build_startup_objects() {
    local name
    [[ $1 == *-windows-gnu ]] || return 0
    for name in rsbegin rsend; do
        RUSTC_BOOTSTRAP=1 rustc --target "$1" --emit obj --cap-lints allow -o "$2/lib/$name.o" \
            "$2/rtstartup/$name.rs" || return
    done
}

# Builds Rust's standard library for a target into a sysroot, from the source of the same version.
build_rust_std() {
    local target=$1 sysroot=$2 version library work=$2/build-$1 status
    version=$(rustc --version | cut -d' ' -f2)
    library=$(rustc --print sysroot)/lib/rustlib/src/rust/library
    if [ ! -d "$library" ]; then
        # Without --no-deps, this would install a second compiler.
        install_conda "rust-src-$version" --no-deps "rust-src=$version" || return
        library=$PWD/build/tools/rust-src-$version/lib/rustlib/src/rust/library
    fi
    echo "Building Rust's standard library for $target, which takes a minute or two"
    # The shared form of `std` would need a linker for the target, and nothing here uses it.
    rm -rf "$work" && cp -r "$library" "$work" &&
        sed -i '/^crate-type/s/"dylib", //' "$work/std/Cargo.toml" &&
        RUSTC_BOOTSTRAP=1 RUSTFLAGS='-Zforce-unstable-if-unmarked -Cembed-bitcode=yes' \
            "$(rustc --print sysroot)/bin/cargo" build --quiet --locked --release \
            --manifest-path "$work/sysroot/Cargo.toml" --features backtrace \
            --target "$target" --target-dir "$work" &&
        mkdir -p "$work/lib" "$sysroot/lib/rustlib/$target" &&
        cp "$work/$target"/release/deps/*.{rlib,rmeta} "$work/lib" &&
        build_startup_objects "$target" "$work" &&
        mv "$work/lib" "$sysroot/lib/rustlib/$target/lib"
    status=$?
    rm -rf "$work"
    return $status
}

# Prints the sysroot that has Rust's standard library for a target, and installs one if there is
# none. rustup's build is preferred.
rust_sysroot_for() {
    local sysroot
    sysroot=$PWD/build/tools/rust-std-$(rustc --version | cut -d' ' -f2)
    if [ ! -d "$(rustc --print target-libdir --target "$1")" ]; then
        mkdir -p "$sysroot"
        (
            flock 9
            [ ! -d "$sysroot/lib/rustlib/$1/lib" ] || exit 0
            # rustup takes a minute to fail, so it is not asked again once it has failed.
            [ ! -d "$sysroot/lib" ] && timeout 90 rustup target add "$1" && exit
            build_rust_std "$1" "$sysroot"
        ) 9>"$sysroot/$1.lock" >&2 || return
    fi
    if [ -d "$sysroot/lib/rustlib/$1/lib" ]; then echo "$sysroot"; else rustc --print sysroot; fi
}

# Creates the Wine prefix that WINEPREFIX names. Wine 8 lacks a DLL that every Rust program imports,
# and without it the program exits with status 53 and no message.
install_wine_prefix() {
    local dll=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    [ ! -e "$dll" ] || return 0
    mkdir -p "$WINEPREFIX"
    (
        flock 9
        [ ! -e "$dll" ] || exit 0
        echo "Creating a Wine prefix in $WINEPREFIX"
        WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' "$WINE" wineboot --init 9>&- || exit
        [ -e "$dll" ] || x86_64-w64-mingw32-gcc -O2 -shared -s scripts/process_prng.c -o "$dll"
    ) 9>"$WINEPREFIX/setup.lock" >&2
}
