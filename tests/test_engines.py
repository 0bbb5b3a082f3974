"""The custom op in integrations/onnxruntime, inside conda-forge's build of ONNX Runtime."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / "build/tools"
NO_COMPILER = {"TGRT_CC": "/absent/cc"}


def build(example, prefix, out):
    if not (TOOLS / prefix / "installed").exists():
        lacking = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        lacking(f"{example} is not installed; run `make setup`")
    flags = "CFLAGS=-O2 -Wall -Wextra -Wpedantic -Werror"
    folder = ROOT / "integrations" / example
    subprocess.run(["make", "--silent", "-C", folder, f"OUT={out}", flags], check=True)


def runner(out, *command):
    def run(*args, **settings):
        env = os.environ | {"TGRT_CACHE_DIR": str(out / "cache")} | settings
        return subprocess.run(
            [*command, *args], env=env, capture_output=True, text=True, timeout=120
        )

    return run


@pytest.fixture(scope="module")
def onnxruntime(tmp_path_factory):
    out = tmp_path_factory.mktemp("onnxruntime")
    build("onnxruntime", "onnxruntime", out)
    script = ROOT / "integrations/onnxruntime/compare.py"
    return runner(out, TOOLS / "onnxruntime/bin/python", "-I", script, out / "libtgrt_ops.so")


def test_the_onnxruntime_op_matches_the_built_in_one_at_every_shape(onnxruntime):
    sizes = {"3x37x1000": 111000, "1": 1, "5000x3": 15000, "2x3x4x5x7": 840, "0x8": 0, "8x0": 0}
    done = onnxruntime(*sizes)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        f"{shape}: {size} elements match the built-in Softmax" for shape, size in sizes.items()
    ]


def test_libtgrts_error_reaches_the_caller_as_onnxruntimes_own(onnxruntime):
    done = onnxruntime(**NO_COMPILER)
    assert done.returncode == 1, done.stderr
    assert re.search(r"^onnxruntime\.\S+: \[ONNXRuntimeError\].*/absent/cc", done.stderr, re.M)


def test_a_tensor_that_the_op_cannot_take_fails_the_run(onnxruntime):
    done = onnxruntime("x".join("1" * 17))
    assert done.returncode == 1, done.stderr
    assert re.search(r"INVALID_ARGUMENT.*1 to 16 axes", done.stderr)
