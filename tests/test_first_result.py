"""One step gives a first result: `pip install` with no compiler, and `make demo` with only gcc.

pip takes ziglang from the folder that `make setup` downloaded it into, and not from the network.
"""

import math
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import tgrt_build

ROOT = Path(__file__).parent.parent
WHEELS = ROOT / "build/tools/wheels"
STAND_INS = {
    "TGRT_CUDA_LIB": ROOT / "build/sim/libcuda.so.1",
    "TGRT_HIP_LIB": ROOT / "build/sim/libamdhip64.so",
}
PROGRAM = """
import sys, tgrt
device, language = sys.argv[1:]
source = {
    "c": "void halve(float *x) { for (int i = 0; i < 2; i++) x[i] /= 2; }",
    "opencl": "kernel void halve(global float *x) { x[get_global_id(0)] /= 2; }",
}[language]
dev = tgrt.Device(device)
x = dev.array([3, 8], "float32")
dev.compile(source, "halve", language=language)(x, grid=tgrt.Grid(2 if language == "opencl" else 1))
print(*memoryview(x.read()).cast("f"))
"""
ON_HIP = """
import sys, tgrt
dev = tgrt.Device("HIP")
out = dev.zeros(17, "uint64")
report = dev.compile(open(sys.argv[1]).read(), "report", language="opencl")
report(out, 9, tgrt.Local(20), tgrt.Local(44), bytes(16), grid=tgrt.Grid(1, 1))
print(*memoryview(out.read()).cast("Q")[:3])
"""


def need(*paths):
    if missing := [path for path in paths if not path.exists()]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{missing} is missing")


def run(folder, *command, **settings):
    """Runs a command whose PATH is `folder/tools`, and returns its output."""
    env = {"PATH": f"{folder}/tools", "HOME": folder, "PIP_NO_INDEX": "1"} | settings
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder whose `venv` has the wheel and what it depends on."""
    need(WHEELS, *STAND_INS.values())
    folder = tmp_path_factory.mktemp("wheel")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TGRT_LIB", str(ROOT / "build/lib/libtgrt.so"))
        wheel = tgrt_build.build_wheel(str(folder))
    venv.create(folder / "venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", "venv/bin/python"]
    run(folder, *pip, "install", "--no-compile", wheel, PIP_FIND_LINKS=WHEELS)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("target", ["CPU c", "CPU opencl", "CUDA opencl"])
def test_the_wheel_runs_kernels_with_no_compiler_on_the_path(installed, target):
    command = ["venv/bin/python", "-c", PROGRAM, *target.split()]
    assert run(installed, *command, **STAND_INS) == "1.5 4.0\n"


def test_the_wheel_compiles_and_launches_on_hip_with_no_compiler_on_the_path(installed):
    # The stand-in checks the launch against zig's AMD code, and then runs a twin that NVRTC builds.
    nvidia = Path(sysconfig.get_path("purelib"), "nvidia/cu13")
    need(nvidia)
    nvrtc = {
        "TGRT_NVRTC_LIB": nvidia / "lib/libnvrtc.so.13",
        "TGRT_CUDA_INCLUDE": nvidia / "include",
    }
    command = ["venv/bin/python", "-c", ON_HIP, ROOT / "tests/portable/kernels/twin.cl"]
    assert run(installed, *command, **STAND_INS, **nvrtc) == "9 20 44\n"


@pytest.fixture
def checkout(tmp_path):
    """A built checkout, on a machine that has gcc but neither clang nor Python."""
    for name in ["scripts", "packaging", "build/bin", "build/lib", "build/examples"]:
        shutil.copytree(ROOT / name, tmp_path / name, True, shutil.ignore_patterns("ziglang"))
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / "tools").mkdir()
    for (
        tool
    ) in "as bash dirname find gcc grep ld ln make mkdir mktemp mv printf rm tail uname".split():  # noqa: SIM905
        (tmp_path / "tools" / tool).symlink_to(shutil.which(tool))
    yield tmp_path
    shutil.rmtree(tmp_path / "build")


def add_python(checkout):
    """pip's environment is this one, where the library finds no ziglang."""
    script = checkout / "tools/python3"
    script.write_text('#!/bin/sh\nexec "$PYTHON" "$@"\n')
    script.chmod(0o755)


def demo(checkout, **settings):
    built = ["-o", "build/examples/demo", "-o", "build/examples/everywhere"]
    printed = run(checkout, "make", "-s", *built, "demo", PYTHON=sys.executable, **settings)
    assert re.search(r"^(\d+) of \1 elements match", printed, re.M), printed
    return printed


def test_the_demo_fetches_a_compiler_once_and_runs_opencl_c(checkout):
    need(WHEELS)
    add_python(checkout)
    first, second = demo(checkout, PIP_FIND_LINKS=WHEELS), demo(checkout)
    assert "Fetching ziglang" in first
    assert "Fetching" not in second
    for printed in first, second:
        assert re.search(rf"^CPU +{math.pi:.5f}", printed, re.M), printed


def test_the_demo_says_what_is_missing_without_pip_or_a_network(checkout):
    assert "needs python3 with pip" in demo(checkout)
    add_python(checkout)
    assert "pip could not fetch it" in demo(checkout)
    assert not (checkout / "build/tools/zig").exists()
