"""Compiling kernels, and how Python values become their arguments."""

import copy
import ctypes
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tgrt

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def stored(dev, store, dtype, value):
    """Returns the value that `store` wrote. It launches twice, to cover both argument packers."""
    results = []
    for _ in range(2):
        out = dev.zeros(1, dtype)
        store(out, value)
        results.append(out.numpy().tobytes())
    assert results[0] == results[1]
    return np.frombuffer(results[0], dtype)[0].item()


@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
def test_an_integer_must_be_in_its_parameters_range(dev, kernel, dtype):
    store, out = kernel(f"store_{dtype}"), dev.zeros(1, dtype)
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for value in least, most, np.dtype(dtype).type(most), True:
        assert stored(dev, store, dtype, value) == value
    assert stored(dev, store, dtype, ctypes.c_int(1)) == 1
    for value in least - 1, most + 1:
        store(out, 0)
        with pytest.raises(OverflowError, match=f"argument 1 .*takes {least} to {most}"):
            store(out, value)
    for value in 1.0, np.float32(1), "1", None, out, np.ones(1, dtype):
        store(out, 0)
        with pytest.raises(TypeError, match=f'"store_{dtype}": argument 1'):
            store(out, value)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_float_is_rounded_but_never_overflows(dev, kernel, dtype):
    store, out = kernel(f"store_{dtype}"), dev.zeros(1, dtype)
    for value in 0.1, -3, math.inf, np.float32(1.5), float(np.finfo(dtype).max):
        assert stored(dev, store, dtype, value) == np.dtype(dtype).type(value)
    assert math.isnan(stored(dev, store, dtype, math.nan))
    with pytest.raises(OverflowError, match="too large"):
        store(out, {"float16": 7e4, "float32": 1e39, "float64": 10**400}[dtype])
    for value in 1j, np.complex64(1), "1":
        with pytest.raises(TypeError, match="takes a real number"):
            store(out, value)


def test_a_half_whose_typedef_contains_bf_is_not_a_bfloat(dev):
    source = "typedef _Float16 rbf_width; void k(rbf_width *out, rbf_width x) { *out = x; }"
    assert stored(dev, dev.compile(source, "k"), "float16", 1.5) == 1.5


def test_a_pointer_takes_an_array_of_its_type_a_plain_buffer_or_none(dev, kernel):
    first, out, ones = kernel("first"), dev.zeros(1, "float32"), dev.array([1, 1], "int32")
    first(out, None)
    assert out.numpy()[0] == -1
    first(out, ones.view())
    assert out.numpy().view(np.int32)[0] == 1
    with pytest.raises(
        TypeError, match=r"`const float \*x`\) takes an array of float32, not int32"
    ):
        first(out, ones)
    for value in np.ones(1, np.float32), 0, first:
        with pytest.raises(TypeError, match=r"takes a tgrt\.Buffer"):
            first(out, value)
    with pytest.raises(TypeError, match="takes 2 arguments, but 1"):
        first(out)


def test_a_closed_buffer_is_refused_and_not_passed_as_null(dev, kernel):
    first, out = kernel("first"), dev.zeros(1, "float32")
    with dev.zeros(1, "float32") as x:
        first(out, x)
    x.close()
    with pytest.raises(tgrt.InvalidHandleError):
        first(out, x)
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(out)


def test_groups_get_their_ids(dev, kernel):
    number, out = kernel("number_groups"), dev.zeros((2, 3), "int32")
    args = out, tgrt.GroupId(0), tgrt.GroupId(1), 3
    number.run(*args, grid=(3, 2), groups=range(2, 4))
    assert out.numpy().tolist() == [[0, 0, 3], [11, 0, 0]]
    number(*args, grid=2)
    assert out.numpy().tolist() == [[1, 2, 3], [11, 0, 0]]
    number(*args, grid=tgrt.Grid((3, 2)))
    assert out.numpy().tolist() == [[1, 2, 3], [11, 12, 13]]
    for grid, error in (-1, OverflowError), (2.0, TypeError), ((1, 1, 1, 1), ValueError):
        with pytest.raises(error):
            number(*args, grid=grid)


def test_threads_can_share_a_kernel(dev, kernel):
    store, out = kernel("store_int32"), dev.zeros(4000, "int32")

    def work(start):
        for index in range(start, out.size, 4):
            store(out.view(4 * index), index if start % 2 else np.int64(index))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert np.array_equal(out.numpy(), np.arange(4000))


@pytest.mark.checkout
def test_a_stored_binary_disassembles(dev, source):
    (binary,) = tgrt.compile_binaries([source], dev)
    assert "scale" in tgrt.Binary.from_bytes(bytes(binary)).disassemble()


def test_a_binary_survives_being_stored(dev, source):
    (binary,) = tgrt.compile_binaries([source], dev)
    loaded = tgrt.Binary.from_bytes(bytes(binary))
    assert "scale" in loaded.entries
    scale, x = dev.kernel(loaded, "scale"), dev.array([2], "float32")
    scale(x, 4, 1)
    assert x.numpy()[0] == 8
    assert scale.binary.target == binary.target
    assert [(p.name, p.kind) for p in scale.params] == [
        ("x", "buffer"),
        ("a", "float"),
        ("n", "int"),
    ]
    assert tgrt.compile_binaries(["void f(void) {}"], "aarch64")[0].target.startswith("aarch64")
    with pytest.raises(tgrt.InvalidArgumentError):
        tgrt.Binary.from_bytes(bytes(binary)[:-1])


def test_compiling_takes_flags_and_reports_failures(dev):
    text, out = "void f(int *x) { *x = ANSWER; }", dev.zeros(1, "int32")
    dev.compile(text, "f", language="c", flags=["-DANSWER=42"])(out)
    assert out.numpy()[0] == 42
    with pytest.raises(tgrt.CompileError, match="ANSWER"):
        dev.compile(text, "f")
    with pytest.raises(tgrt.NotFoundError):
        dev.compile(text, "g", flags=["-DANSWER=42"])
    with pytest.raises(TypeError, match="list of strings"):
        dev.compile(text, "f", flags="-DANSWER=42")
    with pytest.raises(ValueError, match="NUL"):
        dev.compile("void f(void) {}\0 more", "f")


def test_a_setting_in_seconds_takes_a_float():
    tgrt.configure("TGRT_HELPER_IDLE", 0.5)
    tgrt.configure("TGRT_HELPER_IDLE", None)
    with pytest.raises(tgrt.InvalidArgumentError, match=r"60\.5"):
        tgrt.configure("TGRT_HELPER_IDLE", 60.5)


def test_settings_choose_the_default_device(tmp_path):
    tgrt.configure("TGRT_DEVICE", f"DISK:{__file__}")
    try:
        assert tgrt.Device().info.kind == "DISK"
    finally:
        tgrt.configure("TGRT_DEVICE", None)
    with pytest.raises(tgrt.InvalidArgumentError, match="TGRT_NOTHING"):
        tgrt.configure("TGRT_NOTHING", 1)
