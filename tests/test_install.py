"""An installed libtgrt works after it is moved, from an empty folder, in a clean environment."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
HELLO = "2.5 5 7.5 10\n"
VERSION = re.search(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.M).group(1)

PROJECT = """cmake_minimum_required(VERSION 3.19)
project(user C CXX)
set(CMAKE_CXX_STANDARD 17)
foreach(refused 999 "0.0.1;EXACT" 0.0.1...0.0.2)
  find_package(tgrt ${refused} QUIET)
  if(tgrt_FOUND)
    message(FATAL_ERROR "${refused} was accepted")
  endif()
endforeach()
find_package(tgrt 0.0.1 REQUIRED)
find_package(tgrt ${WANTED} EXACT REQUIRED)
link_libraries(tgrt::tgrt)
add_executable(hello hello.c)
add_executable(hello_cpp hello_cpp.cpp)
"""


def run(folder, *command, status=0, **settings):
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": folder} | settings
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def make(folder, *args, **options):
    return run(folder, "make", "-s", "-C", ROOT, "-o", "build/lib/libtgrt.so", *args, **options)


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def build_with_pkg_config(folder, lib, *command):
    found = run(
        folder, "pkg-config", "--cflags", "--libs", "tgrt", PKG_CONFIG_PATH=lib / "pkgconfig"
    )
    run(folder, *command, *shlex.split(found), f"-Wl,-rpath,{lib}", "-o", "program")
    return run(folder, "./program")


@pytest.fixture
def user(tmp_path):
    """A folder with nothing but the user's programs."""
    folder = tmp_path / "user"
    folder.mkdir()
    for name in ["hello.c", "hello_cpp.cpp", "dlopen.c"]:
        shutil.copy(ROOT / "examples_c" / name, folder)
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    make(folder, "install", f"PREFIX={folder}/Ann's first & only")
    return (folder / "Ann's first & only").rename(folder / "moved here")


def test_c_and_cpp_build_through_pkg_config(prefix, user):
    assert build_with_pkg_config(user, prefix / "lib", "cc", "hello.c") == HELLO
    assert (
        build_with_pkg_config(user, prefix / "lib", "c++", "-std=c++17", "hello_cpp.cpp") == HELLO
    )
    path = prefix / "lib/pkgconfig"
    assert run(user, "pkg-config", "--modversion", "tgrt", PKG_CONFIG_PATH=path).strip() == VERSION


def test_c_and_cpp_build_through_cmake_which_checks_the_version(prefix, user):
    (user / "CMakeLists.txt").write_text(PROJECT)
    run(user, "cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED={VERSION}")
    run(user, "cmake", "--build", "out", "-j2")
    assert run(user, "out/hello") == run(user, "out/hello_cpp") == HELLO


def test_the_dlopen_example_links_nothing_and_says_what_is_missing(prefix, user):
    run(user, "cc", "dlopen.c", f"-I{prefix}/include", "-ldl", "-o", "program")
    for program in [user / "program", ROOT / "build/examples/dlopen"]:
        assert "libtgrt" not in run(user, "readelf", "--dynamic", program)
        assert run(user, program, prefix / "lib/libtgrt.so.1") == HELLO
    assert run(user, "./program", LD_LIBRARY_PATH=prefix / "lib") == HELLO
    assert "absent.so" in run(user, "./program", "./absent.so", status=1)


def test_the_tarball_holds_a_working_installation(prefix, user):
    if not (ROOT / "build/tools/packaging").exists() and os.environ.get("CI") != "true":
        pytest.skip("zig is not installed")
    wanted = f"SYSTEMS=linux-{platform.machine()}", "PROFILE=dev", f"DISTDIR={user}"
    tarball, wheel = make(user, "dist", "--no-print-directory", *wanted, **os.environ).splitlines()
    # `make dist` gives this tag only after it has checked the library's symbols.
    assert wheel.endswith(f"-py3-none-manylinux_2_28_{platform.machine()}.whl")
    run(user, "tar", "-xf", tarball)
    unpacked = Path(tarball.removesuffix(".tar.gz"))
    assert files(unpacked) == files(prefix)
    assert (unpacked / "share/doc/tgrt/LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    versions = re.findall(rb"GLIBC_2\.(\d+)", (unpacked / "bin/tgrt").read_bytes())
    assert max(map(int, versions)) <= 28
    assert VERSION in run(user, unpacked / "bin/tgrt", "--version")
    assert build_with_pkg_config(user, unpacked / "lib", "cc", "hello.c") == HELLO


@pytest.mark.parametrize("libdir", ["/opt/t g/lib/multi arch", "lib/multi arch"])
def test_destdir_and_libdir_are_honoured_and_uninstall_takes_only_its_own(tmp_path, user, libdir):
    stage = tmp_path / "the stage"
    where = f"DESTDIR={stage}", "PREFIX=/opt/t g", f"LIBDIR={libdir}"
    make(user, "install", *where)
    lib = stage / "opt/t g/lib/multi arch"
    assert build_with_pkg_config(user, lib, "cc", "hello.c") == HELLO
    (lib / "other.so").touch()
    make(user, "uninstall", *where)
    assert files(stage) == {"opt/t g/lib/multi arch/other.so"}


def test_a_prefix_that_cannot_be_written_says_what_to_do(user):
    assert "PREFIX=" in make(user, "install", f"PREFIX={user}/hello.c", status=2)


def test_make_builds_the_cpp_example_only_where_there_is_a_cpp_compiler(user):
    assert "hello_cpp" in make(user, "-nB")
    plan = make(user, "-nB", "CXX=no-such-compiler")
    assert "examples/hello " in plan
    assert "hello_cpp" not in plan
