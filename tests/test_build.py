"""What `make` builds: the library's surface, the examples, and the program that a guide shows."""

import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LIBRARY = ROOT / "build/lib/libtgrt.so"
GUIDE = ROOT / "docs/guides/portable-kernels.md"


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_the_library_exports_the_headers_functions_and_nothing_else():
    header = (ROOT / "include/tgrt.h").read_text()
    declared = re.findall(r"^(?:tg_status |uint32_t |const char \*)(tg_\w+)\(", header, re.M)
    exported = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY)
    assert "tg_launch" in declared
    assert sorted(exported.split()) == sorted(declared)


def test_the_library_has_its_soname_and_needs_only_the_c_runtime():
    dynamic = output("readelf", "--dynamic", LIBRARY)
    assert "soname: [libtgrt.so.1]" in dynamic
    needed = re.findall(r"Shared library: \[(.*)\]", dynamic)
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.match(r"(lib(c|m|gcc_s)\.so|ld-linux)", name)] == []


def test_hello_scales_its_numbers():
    assert output(ROOT / "build/examples/hello") == "2.5 5 7.5 10\n"


def test_the_guide_shows_the_code_of_everywhere():
    shown = re.search(r"```c\n(.*?)```", GUIDE.read_text(), re.S).group(1)
    assert shown == (ROOT / "examples_c/everywhere.c").read_text()


def rows_of(table):
    """Each device's result, and whether it is labelled as simulated."""
    rows = re.findall(r"^([A-Z:\d]+) +(\S+) +(\(simulated\))?", table, re.M)
    return {name: (result, bool(label)) for name, result, label in rows}


def test_everywhere_prints_what_the_guide_says_and_labels_simulators():
    stand_in = {"TGRT_CUDA_LIB": str(ROOT / "build/sim/libcuda.so.1")}
    printed = output(ROOT / "build/examples/everywhere", env=os.environ | stand_in)
    shown = rows_of(re.search(r"```text\n(Device .*?)```", GUIDE.read_text(), re.S)[1])
    assert shown == {
        name: (f"{math.pi:.5f}", name in ["CUDA", "DSP:SIM"])
        for name in ["CPU", "LLVM", "CUDA", "CL", "DSP:SIM"]
    }
    rows = rows_of(printed)
    if (missing := shown.keys() - rows.keys()) and os.environ.get("CI") != "true":
        pytest.skip(f"this machine has no {', '.join(missing)}")
    assert rows.items() >= shown.items(), printed


def test_the_demo_works_with_gcc_and_says_what_clang_would_add(tmp_path):
    for tool in ["gcc", "as", "ld"]:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    no_clang = os.environ | {"PATH": str(tmp_path)}
    printed = output(ROOT / "build/examples/demo", env=no_clang)
    printed += output(ROOT / "build/examples/everywhere", env=no_clang)
    assert re.search(r"^  CPU ", printed, re.M)
    assert re.search(r"\d+ GFLOP/s", printed)
    assert re.search(r"^(\d+) of \1 elements match", printed, re.M)
    assert "With clang 15 or newer, OpenCL C would run on every device" in printed
    assert re.search(r"^CPU +none +OpenCL C needs clang", printed, re.M)
