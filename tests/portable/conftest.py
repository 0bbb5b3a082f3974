"""The devices that take OpenCL C through clang, and PoCL, with which they are compared."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tgrt

STAND_IN = Path(__file__).parents[2] / "build/sim/libcuda.so.1"
TOOLS = Path(__file__).parents[2] / "build/tools"
OLDEST_CLANG = "clang-15"
NEWEST_CLANG = str(TOOLS / "clang23/bin/clang-23")
ZIG = str(TOOLS / "zig/ziglang/zig")
PORTABLE = ["CPU", "LLVM", "CUDA", "DSP:SIM"]


def skip(reason):
    """Skips a test whose requirement is missing. Under CI=true it fails the test instead."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@contextlib.contextmanager
def compiling_with(compiler):
    if not shutil.which(compiler):
        skip(f"{compiler} is not installed")
    tgrt.configure("TGRT_CC", compiler)
    try:
        yield
    finally:
        tgrt.configure("TGRT_CC", None)


def open_device(name, **settings):
    """Opens a device or skips the test."""
    for setting, value in settings.items():
        tgrt.configure(setting, value)
    try:
        return tgrt.Device(name)
    except tgrt.UnavailableError as error:
        skip(str(error))
    finally:
        for setting in settings:
            tgrt.configure(setting, None)


def run_over_fastrpc(file, selection, timeout, **settings):
    """Runs some of a file's tests with the FastRPC stand-in preloaded, and returns the report."""
    sim = STAND_IN.parent
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", file, "-k", selection],
        env=os.environ | {"LD_PRELOAD": sim / "libfastrpc.so", "TGRT_DSP_PATH": sim} | settings,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "stand-in:" not in done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="session")
def pocl():
    return open_device("CL", TGRT_CL_PLATFORM="portable")


@pytest.fixture(scope="session")
def cpu():
    return open_device("CPU")


@pytest.fixture(scope="session", params=PORTABLE)
def device(request):
    """Each portable device in turn. CUDA is the stand-in."""
    return open_device(request.param, TGRT_CUDA_LIB=STAND_IN)
