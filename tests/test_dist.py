"""The release files for Windows and macOS, built without optimisation.

Windows programs run under Wine. macOS programs are only linked. test_install.py covers Linux.
"""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / "build/tools"
HELLO = "2.5 5 7.5 10"


def need(*paths):
    if missing := [path for path in paths if not path.exists()]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{missing} is missing")


def run(folder, *command, **settings):
    """Returns a command's output. Wine's background processes would keep a pipe open."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("TGRT_")}
    with open(folder / "output.txt", "w+", errors="replace") as output:
        streams = {"input": b"", "stdout": output, "stderr": output}
        done = subprocess.run(command, cwd=folder, env=env | settings, timeout=1800, **streams)
        output.seek(0)
        printed = output.read()
    assert done.returncode == 0, printed
    return printed


def release(folder, system):
    """Makes a system's files, and returns its unpacked archive and its wheel."""
    run(folder, ROOT / "scripts/dist.sh", SYSTEMS=system, PROFILE="dev", DISTDIR=str(folder))
    (archive,), (wheel,) = folder.glob(f"tgrt-*-{system}.*"), folder.glob("*.whl")
    shutil.unpack_archive(archive, folder / "unpacked")
    (prefix,) = (folder / "unpacked").iterdir()
    return prefix, wheel


def cmake(folder, source, **variables):
    defines = [f"-DCMAKE_{name}={value}" for name, value in variables.items()]
    cache = {"ZIG_GLOBAL_CACHE_DIR": str(TOOLS / "zig-cache")}
    run(folder, "cmake", "-S", source, "out", *defines, **cache)
    run(folder, "cmake", "--build", "out", **cache)


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    need(TOOLS / "packaging", TOOLS / "python-windows", Path("/usr/lib/wine/wine64"))
    return release(tmp_path_factory.mktemp("windows"), "windows-x86_64")


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def wine(folder, *command, **settings):
    settings["TGRT_CACHE_DIR"] = windows_path(folder / "cache")
    # NumPy calls functions that only Microsoft's C runtime has, and Python comes with that. A crash
    # must end the program, and not wait in Wine's debugger.
    settings["WINEDLLOVERRIDES"] = "ucrtbase=n,b;winedbg.exe=d"
    # Python needs pipes for its standard streams.
    script = 'cd "$0" && set -o pipefail && "$WINE" "$@" 2>&1 | cat'
    cross = [ROOT / "scripts/cross.sh", "windows", "exec", "bash", "-c", script, folder]
    return run(folder, *cross, *command, **settings)


def test_cmake_builds_against_the_windows_archive_and_the_programs_run(windows, tmp_path):
    prefix, _ = windows
    need(TOOLS / "zig-windows")
    mingw = "x86_64-w64-mingw32-"
    tools = {"C_COMPILER": f"{mingw}gcc", "CXX_COMPILER": f"{mingw}g++", "SYSTEM_NAME": "Windows"}
    cmake(tmp_path, ROOT / "examples_c", PREFIX_PATH=prefix, EXE_LINKER_FLAGS="-static", **tools)
    dlopen = ROOT / "examples_c/dlopen.c"
    run(tmp_path, f"{mingw}gcc", dlopen, f"-I{prefix}/include", "-o", "dlopen.exe")
    path = ";".join(map(windows_path, [prefix / "bin", TOOLS / "zig-windows/ziglang"]))
    dll = windows_path(prefix / "bin/tgrt.dll")
    for command in ["out/hello.exe"], ["out/hello_cpp.exe"], ["dlopen.exe", dll]:
        assert HELLO in wine(tmp_path, *command, WINEPATH=path)
    assert "tgrt " in wine(tmp_path, prefix / "bin/tgrt.exe", "--version")


def test_the_dll_exports_the_headers_functions_and_needs_only_windows(windows):
    prefix, _ = windows
    dumped = run(prefix.parent, "llvm-readobj-19", "--coff-exports", prefix / "bin/tgrt.dll")
    exported = set(re.findall(r"Name: (\S+)", dumped))
    listed = run(prefix.parent, "llvm-nm-19", prefix / "lib/tgrt.lib")
    assert "tg_launch" in exported
    assert exported == set(re.findall(r"__imp_(\S+)", listed))
    for name in "tgrt.dll", "tgrt.exe":
        dumped = run(prefix.parent, "llvm-readobj-19", "--coff-imports", prefix / "bin" / name)
        imported = re.findall(r"name: (\S+)", dumped.lower())
        assert "kernel32.dll" in imported
        # The names of MinGW's own DLLs start with "lib".
        assert [dll for dll in imported if dll.startswith("lib")] == []


def test_the_windows_wheel_passes_the_packages_tests_under_wine(windows, tmp_path):
    _, wheel = windows
    need(TOOLS / "zig-windows")
    assert wheel.name.endswith("-py3-none-win_amd64.whl")
    packages = tmp_path / "site-packages"
    zipfile.ZipFile(wheel).extractall(packages)
    (packages / "ziglang").symlink_to(TOOLS / "zig-windows/ziglang")
    command = [TOOLS / "python-windows/python.exe", "-m", "pytest", "--quiet", "--color=no"]
    command += ["-o", "pythonpath=", "-p", "no:cacheprovider", windows_path(ROOT / "tests/python")]
    folders = {"PYTHONPATH": packages, "PYTHONPYCACHEPREFIX": TOOLS / "python-windows/pycache"}
    printed = wine(tmp_path, *command, **{name: windows_path(at) for name, at in folders.items()})
    # A program that crashes under Wine can exit with status 0.
    assert re.search(r"^\d+ passed", printed, re.M), printed


def test_cmake_links_against_the_macos_archive(tmp_path, monkeypatch):
    need(TOOLS / "packaging")
    prefix, wheel = release(tmp_path, "macos-arm64")
    assert wheel.name.endswith("-py3-none-macosx_13_0_arm64.whl")
    library = zipfile.ZipFile(wheel).read("tgrt/libtgrt.dylib")
    assert library == (prefix / "lib/libtgrt.dylib").read_bytes()
    zig = f"{TOOLS}/zig/ziglang/zig;cc;-target;aarch64-macos"
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\nproject(user C)\nfind_package(tgrt REQUIRED)\n"
        "add_executable(hello hello.c)\ntarget_link_libraries(hello tgrt::tgrt)\n"
    )
    shutil.copy(ROOT / "examples_c/hello.c", tmp_path)
    # CMake uses @rpath only if this program reports a version of macOS that has it.
    (tmp_path / "sw_vers").write_text("#!/bin/sh\necho 13.0\n")
    (tmp_path / "sw_vers").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    cmake(tmp_path, ".", SYSTEM_NAME="Darwin", PREFIX_PATH=prefix, C_COMPILER=zig)
    commands = run(tmp_path, "llvm-objdump-19", "--macho", "--private-headers", "out/hello")
    assert "name @rpath/libtgrt.1.dylib " in commands
    assert f"path {prefix}/lib " in commands
