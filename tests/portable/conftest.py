"""The devices that take OpenCL C through clang, and PoCL, with which they are compared."""

import os
from pathlib import Path

import pytest

import tgrt

STAND_IN = Path(__file__).parents[2] / "build/sim/libcuda.so.1"
PORTABLE = ["CPU", "LLVM", "CUDA", "DSP:SIM"]


def open_device(name, **settings):
    """Opens a device or skips the test. In CI nothing may be lacking."""
    for setting, value in settings.items():
        tgrt.configure(setting, value)
    try:
        return tgrt.Device(name)
    except tgrt.UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    finally:
        for setting in settings:
            tgrt.configure(setting, None)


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
