"""Fixtures for the exporter's tests. Stock tinygrad's CPU device gives the expected results."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from tinygrad import Context, Tensor

import tgrt
from tgrt.tinygrad import Function, export_bundle

STAND_IN = Path(__file__).parents[2] / "build/sim/libcuda.so.1"


@pytest.fixture(autouse=True)
def stock_cpu(monkeypatch):
    monkeypatch.setenv("CC", "clang-19")
    Tensor.manual_seed(0)
    # Starting tinygrad's workers takes longer than these models' kernels do.
    with Context(DEV="CPU", PARALLEL=0):
        yield


@pytest.fixture
def random():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, np.float32)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tgrt"


@pytest.fixture
def opened():
    """Opens a device or skips the test. CUDA uses the stand-in."""

    def open_device(name):
        try:
            return tgrt.Device(name)
        except tgrt.UnavailableError as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))

    tgrt.configure("TGRT_CUDA_LIB", STAND_IN)
    yield open_device
    tgrt.configure("TGRT_CUDA_LIB", None)


@pytest.fixture
def exported(path, opened):
    """Exports a function or a dict of functions, and returns an instance of the bundle."""

    def export(functions, device="CPU", names=None, **inputs):
        runner = opened(device)
        functions = {"main": Function(functions, **inputs)} if callable(functions) else functions
        export_bundle(path, functions, target=device, keep_source=False, names=names)
        return tgrt.Bundle(path, runner).instantiate()

    return export


@pytest.fixture
def sizes(path):
    """Returns the sorted sizes, in bytes, of the exported tensors that have a given role."""
    return lambda role: sorted(t.nbytes for t in tgrt.Bundle(path).tensors if t.role == role)


@pytest.fixture
def manifest(path):
    def read():
        data = path.read_bytes()
        return json.JSONDecoder().raw_decode(data[data.index(b'{"modules"') :].decode("latin1"))[0]

    return read
