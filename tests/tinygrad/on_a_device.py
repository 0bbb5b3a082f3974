"""Plug-in tests for every device. test_plugin.py runs this file once for each TGRT_DEVICE.

The cases reuse shapes so that they share kernels, because compiling takes most of their time.
"""

import os

import numpy as np
import pytest
from tinygrad import Context, Device, Tensor, TinyJit, Variable, dtypes
from tinygrad.engine.realize import graph_cache

import tgrt.tinygrad  # noqa: F401

KIND = os.environ["TGRT_DEVICE"].partition(":")[0]
BASE = np.arange(64, dtype=np.float32)


def tensor(data, device=None):
    return Tensor(data, device=device).realize()


def twice(x):
    """Two kernels, the fewest that tinygrad makes a graph of."""
    return ((x + 1).realize() + 1).realize()


def graph_of(jit):
    (call,) = jit.captured.linear.src
    return graph_cache[call.src[0]]


def test_the_device_is_the_one_that_was_named():
    assert Device.DEFAULT == "TGRT"
    assert Device["TGRT"].info.kind == KIND


def test_a_misaligned_view_is_read_and_written_in_place():
    whole = tensor(np.arange(67, dtype=np.float32))
    view = whole[1:65].contiguous().realize()
    assert view.uop.buffer.offset == 4
    assert (view + 1).tolist() == (BASE + 2).tolist()
    view.assign(tensor(BASE) + 1 + view).realize()
    assert whole.tolist() == [0, *(2 * BASE + 2), 65, 66]


@pytest.mark.parametrize("start", [64, 1], ids=["aligned", "misaligned"])
def test_a_replay_reads_a_view_of_each_new_input(start):
    jit = TinyJit(lambda x: twice(x[start : start + 64].contiguous().realize()))
    for step in range(4):
        data = np.arange(128, dtype=np.float32) + 1000 * step
        assert jit(tensor(data)).tolist() == (data[start : start + 64] + 2).tolist()
    assert len(graph_of(jit)._steps) == 1


def test_a_long_capture_is_one_graph():
    @TinyJit
    def chain(x):
        for _ in range(20):
            x = twice(x)
        return x

    for step in range(3):
        assert chain(tensor(BASE + step)).tolist() == (BASE + step + 40).tolist()
    assert len(graph_of(chain).linear.src) == 40


def test_a_replay_takes_new_variables_of_both_widths_and_sizes_its_grids_by_them():
    @TinyJit
    def total(x, n, big):
        return (x[: n + 1] + 1).contiguous().sum().realize(), (ones * Tensor(big)).realize()

    ones = tensor(np.ones(1, np.int64))
    for n in 3, 9, 1, 62:
        big = Variable("big", 0, 1 << 50, dtypes.int64).bind(n << 40)
        got = total(tensor(BASE), Variable("n", 1, 63).bind(n), big)
        assert [part.item() for part in got] == [(n + 1) * (n + 2) / 2, n << 40]
    assert graph_of(total)


def test_a_replay_copies_between_devices_in_order():
    jit = TinyJit(lambda x: twice(twice(x.to("TGRT:1").realize()).to("TGRT").realize()))
    for step in range(4):
        assert jit(tensor(BASE + step)).tolist() == (BASE + step + 4).tolist()
    assert len(graph_of(jit)._steps) == 4
    assert Device["TGRT:1"].tgrt is not Device["TGRT"].tgrt


def test_a_replay_gives_each_device_its_shard():
    jit = TinyJit(twice)
    for step in range(4):
        data = np.arange(128, dtype=np.float32) + step
        sharded = tensor(data).shard(("TGRT", "TGRT:1"), 0)
        assert jit(sharded.realize()).to("TGRT").tolist() == (data + 2).tolist()
    assert len(graph_of(jit)._steps) == 2


def blob(data, skip):
    """Returns a tensor over memory that tinygrad does not own, and a function that reads it."""
    padded = np.concatenate([np.zeros(skip, np.float32), data])
    if KIND == "CUDA":
        owner = Device["TGRT"].tgrt.array(padded)
        address, read = owner.info.device_address, lambda: owner.numpy()[skip:]
    else:
        address, read = padded.ctypes.data, lambda: padded[skip:]
    return Tensor.from_blob(address + 4 * skip, data.shape, dtype=dtypes.float), read


@pytest.mark.parametrize("skip", [0, 1])
def test_from_blob_shares_memory_which_is_written_when_realize_returns(skip):
    shared, read = blob(BASE, skip)
    shared.assign(tensor(BASE) + 1 + shared).realize()
    assert read().tolist() == (2 * BASE + 1).tolist()


def test_a_replay_takes_an_input_that_is_less_aligned_than_the_captured_one():
    jit = TinyJit(twice)
    for _ in range(2):
        jit(tensor(BASE))
    shared, _keep = blob(BASE * 3, 1)
    assert jit(shared).tolist() == (BASE * 3 + 2).tolist()


def test_disk_tensors_are_read_at_any_offset_and_written(tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(b"odd" + BASE.tobytes())
    disk = Tensor(path)[3:].bitcast(dtypes.float)
    disk.assign(disk.to("TGRT") + 1).realize()
    assert path.read_bytes() == b"odd" + (BASE + 1).tobytes()


def test_bfloat16_rounds_to_even_and_keeps_constants_and_infinities():
    x = tensor(np.float32([1, 256, 258, np.inf, -3])).cast(dtypes.bfloat16).realize()
    assert (x > 0).where(x + 1, 0.5).float().tolist() == [2, 256, 260, np.inf, 0.5]


def test_a_reduction_of_halves_is_right():
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 16, 16)).astype(np.float16)
    assert (tensor(a) @ tensor(b)).tolist() == (a @ b).tolist()


def test_each_bool_takes_a_byte():
    a, b = tensor([True, True, False, False]), tensor([True, False, True, False])
    assert (a | b).tolist() == [True, True, True, False]


def test_a_long_fill_compiles():
    assert Tensor.ones(200 * 128).contiguous().numpy().sum() == 200 * 128


if KIND in ("CPU", "LLVM"):

    def test_a_threaded_kernel_runs_each_slice_in_a_launch_and_in_a_replay():
        data = np.arange(1 << 19, dtype=np.float32)
        jit = TinyJit(twice)
        with Context(NUM_CPU_THREADS=4):
            for step in range(3):
                np.testing.assert_equal(jit(tensor(data + step)).numpy(), data + step + 2)
        assert graph_of(jit).linear.src[0].src[0].arg.global_size == (4, 1, 1)


if KIND in ("CPU", "CUDA", "DSP"):

    def test_beam_search_times_candidates_on_the_device(capsys):
        with Context(BEAM=1, DEBUG=2):
            assert (tensor(np.float32([1, 2, 3])) * 7).tolist() == [7, 14, 21]
        printed = capsys.readouterr().out
        assert "from" in printed and "actions" in printed
        assert " inf" not in printed.rpartition("actions")[0].splitlines()[-1]


if KIND == "CUDA":

    def test_ptx_takes_buffers_and_variables_although_its_parameters_have_no_types():
        jit = TinyJit(lambda x, n: (x[:n] + 1).contiguous().sum().realize())
        with Context(DEV="TGRT:PTX"):
            for n in 3, 9, 5:
                assert jit(tensor(BASE), Variable("n", 1, 64).bind(n)).item() == n * (n + 1) / 2
        assert graph_of(jit).linear.src[0].src[0].arg.target.renderer == "PTX"

    def test_floats_are_multiplied_as_tf32_only_when_that_is_allowed():
        def inputs():
            return {core.dtype_in for core in Device["TGRT"].renderer.tensor_cores}

        assert dtypes.half in inputs() and dtypes.float not in inputs()
        with Context(ALLOW_TF32=1):
            assert dtypes.float in inputs()
