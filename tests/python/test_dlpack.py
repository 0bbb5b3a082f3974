"""DLPack's streams, on the stand-in for CUDA, and its types that are narrower than a byte."""

import os
from pathlib import Path

import numpy as np
import pytest

from tgrt import _dlpack

FP4, FP6, PADDED = 17, 15, 4
CUDA_PRELUDE = """
        import ctypes
        import numpy as np
        gpu, cuda = tgrt.Device("CUDA"), ctypes.CDLL(os.environ["TGRT_CUDA_LIB"])
        def cu(name, *args):
            assert getattr(cuda, name)(*map(ctypes.c_uint64, args)) == 0, name
        cu("cuCtxSetCurrent", gpu.info.native_context)
        def read_on(stream, x):
            out = np.zeros(1, np.int32)
            cu("cuMemcpyDtoHAsync_v2", out.ctypes.data, x.info.device_address, 4, stream)
            return out[0]
"""


@pytest.fixture
def on_cuda(script):
    """Runs a program on a CUDA stand-in that delays all work until something waits for it."""
    driver = Path(__file__).parents[2] / "build/sim/libcuda.so.1"
    if not driver.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no stand-in for CUDA")
    settings = {"TGRT_CUDA_LIB": str(driver), "TGRT_SIM_DELAY_US": "60000000"}
    return lambda body: script(CUDA_PRELUDE + body, **settings)


@pytest.mark.checkout
def test_an_export_is_ready_on_the_consumers_stream(on_cuda):
    body = """
        x, other = gpu.empty(1, "int32"), gpu.create_queue()
        for value, stream in enumerate([None, 1, 2, other.native]):
            gpu.queue.fill(x, value)
            x.__dlpack__(stream=stream)
            print(read_on(stream or 0, x))
        del x
        gpu.sync()
    """
    assert on_cuda(body).split() == ["0", "1", "2", "3"]


@pytest.mark.checkout
def test_an_export_to_stream_minus_one_does_not_wait_and_a_bad_stream_is_refused(on_cuda):
    body = """
        x, gate = gpu.empty(1, "int32"), tgrt.Signal()
        gpu.queue.wait(gate, 1)
        x.__dlpack__(stream=-1)
        for stream in -2, "default":
            try:
                x.__dlpack__(stream=stream)
            except TypeError as error:
                print(error)
        gate.set(1)
        del x
        gpu.sync()
    """
    assert [line.split(", not ")[1] for line in on_cuda(body).splitlines()] == ["-2", "'default'"]


@pytest.mark.checkout
def test_an_import_is_ordered_after_its_producers_work(on_cuda):
    body = """
        class Producer:
            # It writes its tensor on the stream that it is given.
            def __init__(self, x, value):
                self.x, self.value, self.__dlpack_device__ = x, value, x.__dlpack_device__
            def __dlpack__(self, stream=None, max_version=None):
                print(stream == gpu.queue.native)
                if stream:
                    cu("cuMemsetD32Async", self.x.info.device_address, self.value, 1, stream)
                return self.x.__dlpack__(stream=-1, max_version=max_version)
        x = gpu.zeros(1, "int32")
        gpu.from_dlpack(Producer(x, 7)).__dlpack__()
        print(read_on(0, x))
        print(dev.array(gpu.from_dlpack(Producer(x, 8))).numpy()[0])
        try:
            tgrt.Device("CUDA:1").from_dlpack(Producer(x, 9))
        except tgrt.UnsupportedError:
            print(x.numpy()[0])
        del x
        gpu.sync()
    """
    assert on_cuda(body).split() == ["True", "7", "True", "8", "False", "8"]


def described(capsule):
    return _dlpack.Versioned.from_address(_dlpack._pointer(capsule, b"dltensor_versioned"))


class Narrow:
    """Exports a byte array with its own shape, but labelled as another DLPack type."""

    def __init__(self, data, code, bits, lanes, flags):
        self.data, self.type, self.flags = data, (code, bits, lanes), flags
        self.__dlpack_device__ = data.__dlpack_device__

    def __dlpack__(self, max_version):
        capsule = self.data.__dlpack__(max_version=max_version)
        managed = described(capsule)
        managed.tensor.code, managed.tensor.bits, managed.tensor.lanes = self.type
        managed.flags |= self.flags
        return capsule


@pytest.mark.parametrize(
    ("form", "dtype", "shape", "nbytes"),
    [
        ((FP4, 4, 1, 0), "float4_e2m1fn", (3, 4), 6),
        ((FP4, 4, 2, 0), "float4_e2m1fn", (3, 8), 12),
        ((FP4, 4, 2, PADDED), "float4_e2m1fn", (3, 8), 12),
        ((FP4, 4, 1, PADDED), "uint8", (3, 4), 12),
        ((FP6, 6, 1, 0), "float6_e2m3fn", (3, 4), 9),
        ((FP6, 6, 1, PADDED), "uint8", (3, 4), 12),
    ],
)
def test_narrow_floats_are_imported_with_all_their_bytes(dev, form, dtype, shape, nbytes):
    data = np.arange(12, dtype=np.uint8).reshape(3, 4)
    x = dev.from_dlpack(Narrow(data, *form))
    for array in x, dev.from_dlpack(x):
        assert (array.dtype, array.shape) == (dtype, shape)
        assert array.read() == data.tobytes()[:nbytes]


def test_four_bit_floats_are_exported_in_pairs_as_pytorch_takes_them(dev):
    capsule = dev.empty((3, 8), "float4_e2m1fn").__dlpack__(max_version=(1, 1))
    tensor = described(capsule).tensor
    assert (tensor.code, tensor.bits, tensor.lanes, tensor.shape[:2]) == (FP4, 4, 2, [3, 4])


def test_an_array_cannot_end_inside_a_byte(dev):
    with pytest.raises(ValueError, match="whole number of bytes"):
        dev.from_dlpack(Narrow(np.zeros(3, np.uint8), FP4, 4, 1, 0))
