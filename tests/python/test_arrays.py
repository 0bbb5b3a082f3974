"""Arrays copy data unless asked to share it, check dtypes and shapes, and keep memory alive."""

import array
import ctypes
import weakref

import numpy as np
import pytest

import tgrt
from tgrt import _leases

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


class Legacy:
    """Wraps a tensor so that it supports only the DLPack protocol from before version 1.0."""

    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__()

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


def test_the_cpu_shares_a_numpy_array_both_ways_only_on_request(dev, kernel):
    host = GRID.copy()
    x, copied = dev.array(host, copy=False), dev.array(host)
    kernel("scale")(x, 2, x.size)
    assert (x.dtype, x.shape) == ("float32", (4, 6))
    shared = x.numpy(copy=False), np.asarray(x, copy=False)
    for out in *shared, np.from_dlpack(x), np.from_dlpack(Legacy(x)):
        assert out.ctypes.data == host.ctypes.data
        assert np.array_equal(out, 2 * GRID)
    for out in x.numpy(), np.asarray(x), np.array(x), np.from_dlpack(x, copy=True):
        assert out.ctypes.data != host.ctypes.data
        assert np.array_equal(out, 2 * GRID)
    assert np.array_equal(copied.numpy(), GRID)


@pytest.mark.parametrize(
    "host", [GRID.T, GRID[::2, 1::2], GRID[::-1], np.broadcast_to(GRID[0], (3, 6))]
)
def test_a_strided_array_is_copied_in_order_or_refused(dev, host):
    assert np.array_equal(dev.array(host).numpy(), host)
    target = dev.empty(host.shape, np.float32)
    target.write(host)
    assert np.array_equal(target.numpy(), host)
    with pytest.raises(ValueError, match="contiguous"):
        dev.array(host, copy=False)
    with pytest.raises(tgrt.UnsupportedError, match="contiguous"):
        dev.from_dlpack(host)
    with pytest.raises((ValueError, TypeError), match=r"contiguous|read-only"):
        target.read_into(host)


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLqQefdFD"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_dtype_and_shape_survives_a_round_trip(dev, dtype, shape):
    host = np.ones(shape, dtype)
    for x in dev.array(host), dev.array(host, copy=False), dev.from_dlpack(host):
        for out in x.numpy(), x.numpy(copy=False), np.from_dlpack(x):
            assert (out.dtype, out.shape, out.tobytes()) == (host.dtype, shape, host.tobytes())


@pytest.mark.parametrize("dtype", [">f4", "O", "U1", "i4,f4", "M8[s]", np.longdouble])
def test_other_dtypes_are_refused(dev, dtype):
    with pytest.raises((TypeError, ValueError)):
        dev.array(np.zeros(2, dtype))


def test_dtypes_are_checked_and_never_reinterpreted(dev):
    x = dev.zeros(4, "float32")
    for refused in (
        lambda: dev.array(np.zeros(4), "float32"),
        lambda: x.write(np.zeros(4, np.int32)),
        lambda: x.read_into(np.zeros(2)),
        lambda: dev.queue.copy(x, dev.zeros(4, "int32")),
    ):
        with pytest.raises(TypeError, match="float32"):
            refused()
    with pytest.raises(ValueError, match="does not fit uint8"):
        dev.array([256], "uint8")


def test_a_dtype_that_numpy_lacks_is_refused(script):
    # This needs a process of its own, because importing onnx adds bfloat16 to NumPy.
    printed = script("""
        try:
            dev.zeros(4, "float32").as_array("bfloat16").numpy()
        except TypeError as error:
            print(error)
    """)
    assert "NumPy has no bfloat16" in printed


def test_read_only_and_misaligned_memory_is_copied_unless_sharing_is_asked_for(dev, kernel):
    scale, frozen = kernel("scale"), np.frombuffer(GRID.tobytes(), np.float32)
    for host in frozen, np.frombuffer(bytearray(b"\0" + GRID.tobytes()), np.float32, offset=1):
        x = dev.array(host)
        scale(x, 2, x.size)
        assert np.array_equal(x.numpy(), 2 * host)
    shared = dev.array(frozen, copy=False)
    assert not shared.numpy(copy=False).flags.writeable
    assert not np.from_dlpack(shared).flags.writeable
    with pytest.raises(tgrt.InvalidArgumentError, match="read-only"):
        scale(shared, 2, 1)
    with pytest.raises(BufferError, match="read-only"):
        shared.__dlpack__()


@pytest.mark.parametrize("share", ["array", "wrap", "from_dlpack", "legacy"])
def test_shared_memory_lives_until_queued_work_is_done(dev, kernel, share):
    host, gate, out = np.full(1, 5, np.float32), tgrt.Signal(), dev.zeros(1, "float32")
    alive = weakref.ref(host)
    if share in ("array", "legacy"):
        x = dev.array(Legacy(host) if share == "legacy" else host, copy=False)
    else:
        x = getattr(dev, share)(host)
    dev.queue.wait(gate, 1)
    kernel("first")(out, x)
    del host, x
    assert alive() is not None
    gate.set(1)
    assert out.numpy()[0] == 5
    while alive() is not None:
        dev.sync()


@pytest.mark.parametrize(
    "export",
    [lambda x: x.numpy(copy=False), np.from_dlpack, lambda x: np.from_dlpack(Legacy(x))]
    + [lambda x, v=version: x.__dlpack__(max_version=v) for version in (None, (1, 0))],
)
def test_an_export_keeps_the_memory_alive_until_it_is_dropped(dev, export):
    with dev.empty(1024, "float32") as x:
        held = export(x)
    dev.sync()
    assert dev.pool.used_bytes == 4096
    del held
    for _ in range(len(_leases.watched)):
        dev.sync()
    assert dev.pool.used_bytes == 0


def test_a_tensor_or_an_array_of_the_same_device_is_copied_too(dev):
    host = GRID.copy()
    shared = dev.array(host, copy=False)
    copies = dev.array(Legacy(host)), dev.array(shared), dev.array(memoryview(host))
    host[:] = 0
    assert not shared.numpy().any()
    assert all(np.array_equal(x.numpy(), GRID) for x in copies)


@pytest.mark.parametrize("shape", [(6, 4), (2, 12), (4, 3, 2), (6,), (3, 6), ()])
def test_a_transfer_of_another_shape_is_refused(dev, shape):
    x, host = dev.array(GRID), np.zeros(shape, np.float32)
    for refused in x.write, x.read_into, lambda data: dev.queue.copy(x, dev.array(data)):
        with pytest.raises(ValueError, match=r"shape|bytes"):
            refused(host)
    assert np.array_equal(x.numpy(), GRID)
    assert not host.any()


def test_flat_data_fits_any_shape_and_an_offset_chooses_a_part(dev):
    x = dev.zeros((4, 6), "float32")
    for whole in GRID.ravel(), GRID[None], GRID.tobytes():
        dev.queue.fill(x, 0)
        x.write(whole)
        assert np.array_equal(x.numpy(), GRID)
    x.write(GRID[:2], 48)
    x.write(np.float32([-1]), 0)
    assert x.numpy()[:, 0].tolist() == [-1, 6, 0, 6]
    with pytest.raises(ValueError, match="not rows"):
        x.write(GRID.T, 0)
    for part, offset in (GRID[:2], 4), (GRID[0], 2):
        with pytest.raises(ValueError, match="offset is in bytes"):
            x.write(part, offset)


def test_bytes_go_in_and_out_at_offsets(dev):
    buffer = dev.alloc(8, zero=True)
    buffer.write(b"abc", 2)
    dev.queue.fill(buffer.view(6), b"z")
    assert buffer.read() == buffer.memory() == b"\0\0abc\0zz"
    assert buffer.read(3, 2) == b"bc"
    assert dev.array(array.array("h", [1, -2])).numpy().tolist() == [1, -2]
    assert dev.array((ctypes.c_double * 2)(1, 2)).numpy().tolist() == [1, 2]
    with pytest.raises(tgrt.InvalidArgumentError):
        buffer.write(b"abc", 6)
    for size in -1, 2**64 + 1:
        with pytest.raises(OverflowError):
            dev.alloc(size)


def test_an_array_moves_to_another_device(dev):
    x = dev.array(GRID)
    with tgrt.Device("CPU") as other:
        copied, shared = other.array(x), other.array(x, copy=False)
        dev.queue.fill(x, 7)
        dev.sync()
        assert np.array_equal(copied.numpy(), GRID)
        assert (shared.numpy() == 7).all()


def test_the_pool_can_be_trimmed_and_limited(dev):
    dev.alloc(4096).close()
    assert dev.pool.cached_bytes == 4096
    dev.trim_pool()
    assert dev.pool.cached_bytes == 0
    dev.limit_pool(123)
    assert dev.pool.limit_bytes == 123
