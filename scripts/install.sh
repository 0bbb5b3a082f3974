#!/usr/bin/env bash
# install.sh install|uninstall [SYSTEM FOLDER], for the make targets of those names. With SYSTEM
# (Linux, Darwin or Windows), it installs that system's files from FOLDER, not what `make` built.
# PREFIX, LIBDIR and DESTDIR come through the environment, so that any path stays one word.
# This also runs on macOS, which has bash 3.2 and no GNU tools.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=$(sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q}' Cargo.toml)
abi=$(($(sed -n 's/^#define TG_ABI_VERSION //p' include/tgrt.h)))
major=$((abi >> 16)) minor=$((abi & 0xffff))
system=${2:-$(uname -s)} built_programs=${3:-build/bin} built_libraries=${3:-build/lib}

# Prints a path as an absolute one with no `.`, `..` or final slash. It follows no link.
absolute() {
    local rest=$1/ result=
    [[ $rest == /* ]] || rest=$PWD/$rest
    while [ -n "$rest" ]; do
        case ${rest%%/*} in
        '' | .) ;;
        ..) result=${result%/*} ;;
        *) result+=/${rest%%/*} ;;
        esac
        rest=${rest#*/}
    done
    printf '%s' "$result"
}

# Prints the relative path from one folder to another. Both are absolute.
relative() {
    local from=$1 to=$2/ path=
    while [[ $to != "$from"/* ]]; do
        from=${from%/*} path+=../
    done
    path+=${to#"$from"/}
    path=${path%/}
    printf '%s' "${path:-.}"
}

# Sets `prefix` and `lib`, both under DESTDIR. A relative LIBDIR is under PREFIX.
locate() {
    # Not every shell expands the tilde in `make PREFIX=~/x`.
    prefix=$(absolute "${PREFIX/#\~\//$HOME/}/")
    lib=${LIBDIR/#\~\//$HOME/}
    [[ $lib == /* ]] || lib=$prefix/${lib:-lib}
    lib=$(absolute "$lib")
    lib_to_prefix=$(relative "$lib" "$prefix")
    lib=${DESTDIR/#\~\//$HOME/}$lib
    prefix=${DESTDIR/#\~\//$HOME/}$prefix
}

# Calls `$1 HOW SOURCE DESTINATION` for each file of an installation.
each_file() {
    local file
    case $system in
    Windows)
        "$1" program "$built_programs/tgrt.exe" "$prefix/bin/tgrt.exe"
        "$1" program "$built_libraries/tgrt.dll" "$prefix/bin/tgrt.dll"
        "$1" data "$built_libraries/tgrt.lib" "$lib/tgrt.lib"
        "$1" data "$built_libraries/libtgrt.dll.a" "$lib/libtgrt.dll.a"
        ;;
    Darwin)
        "$1" program "$built_programs/tgrt" "$prefix/bin/tgrt"
        "$1" program "$built_libraries/libtgrt.dylib" "$lib/libtgrt.$major.dylib"
        "$1" link "libtgrt.$major.dylib" "$lib/libtgrt.dylib"
        ;;
    *)
        "$1" program "$built_programs/tgrt" "$prefix/bin/tgrt"
        "$1" program "$built_libraries/libtgrt.so" "$lib/libtgrt.so.$major.$minor"
        "$1" link "libtgrt.so.$major.$minor" "$lib/libtgrt.so.$major"
        "$1" link "libtgrt.so.$major" "$lib/libtgrt.so"
        ;;
    esac
    for file in include/tgrt.h include/tgrt.hpp include/tgrt/*.hpp; do
        "$1" data "$file" "$prefix/$file"
    done
    "$1" template packaging/tgrt.pc.in "$lib/pkgconfig/tgrt.pc"
    for file in tgrt-config.cmake tgrt-config-version.cmake; do
        "$1" template "packaging/$file.in" "$lib/cmake/tgrt/$file"
    done
    "$1" data LICENSE "$prefix/share/doc/tgrt/LICENSE"
}

fill_in() {
    local text up=$lib_to_prefix
    text=$(<"$1")
    [[ $1 != *.pc.in ]] || up=${up// /\\ }
    text=${text//@VERSION@/"$version"}
    text=${text//@LIB_TO_PREFIX@/"$up"}
    printf '%s\n' "$text"
}

# `install` replaces a file and never rewrites it, so a running program keeps its library.
put() {
    mkdir -p -- "${3%/*}" || :
    case $1 in
    program) install -m 755 -- "$2" "$3" ;;
    data) install -m 644 -- "$2" "$3" ;;
    link) ln -sfn -- "$2" "$3" ;;
    template) rm -f -- "$3" && fill_in "$2" >"$3" ;;
    esac || {
        echo "cannot install $3; use sudo, or choose a folder with PREFIX=" >&2
        exit 1
    }
}

remove() { rm -f -- "$3"; }

: "${PREFIX=/usr/local}" "${LIBDIR=}" "${DESTDIR=}"
case ${1:-} in
install)
    locate
    each_file put
    echo "installed libtgrt $version in $prefix"
    ;;
uninstall)
    locate
    each_file remove
    for folder in "$prefix/include/tgrt" "$lib/cmake/tgrt" "$prefix/share/doc/tgrt"; do
        [ ! -d "$folder" ] || [ -n "$(ls -A -- "$folder")" ] || rmdir -- "$folder"
    done
    ;;
*)
    echo "usage: $0 install|uninstall [SYSTEM FOLDER]" >&2
    exit 2
    ;;
esac
