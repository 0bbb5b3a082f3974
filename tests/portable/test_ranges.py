"""Grids as `clEnqueueNDRangeKernel` takes them: global offsets and partial groups."""

import itertools
import platform
from pathlib import Path

import numpy as np
import pytest
from conftest import STAND_IN, open_device

import tgrt
from tgrt import Grid

SOURCE = (Path(__file__).parent / "kernels/ranges.cl").read_text()
FIXTURES = Path(__file__).parents[1] / "fixtures"
UNTOUCHED = 0xFFFFFFFF


@pytest.fixture(scope="module", params=["CPU", "CUDA", "DSP:SIM"])
def target(request):
    return open_device(request.param, TGRT_CUDA_LIB=STAND_IN)


def load(device, name, *flags):
    return device.compile(SOURCE, name, language="opencl", flags=["-cl-std=CL2.0", *flags])


def padded(axes, filler):
    return np.array([*axes, filler, filler, filler][:3])


def positions(sizes):
    return [np.array(at[::-1]) for at in itertools.product(*map(range, sizes[::-1]))]


def linear(at, sizes):
    return at[0] + sizes[0] * (at[1] + sizes[1] * at[2])


def global_ids(sizes, offset):
    offset = padded(offset, 0)
    return [[*(at + offset), *offset] for at in positions(padded(sizes, 1))]


def all_ids(sizes, local, offset=()):
    sizes, local, offset, rows = padded(sizes, 1), padded(local, 1), padded(offset, 0), []
    for at in positions(sizes):
        group, item = divmod(at, local)
        actual = np.minimum(local, sizes - group * local)
        opposite = linear(group * local + actual - 1 - item, sizes)
        ids = [at + offset, sizes, item, actual, local, group, -(-sizes // local)]
        rows.append([*np.concatenate(ids), linear(item, actual), opposite])
    return rows


def check(device, launch, expected):
    """Checks that `launch` writes the expected rows, and nothing after them."""
    expected = np.uint32([*expected, *[[UNTOUCHED] * len(expected[0])] * 64])
    out = device.array(np.full_like(expected, UNTOUCHED), copy=True)
    launch(out)
    np.testing.assert_array_equal(out.numpy(), expected)


def check_offsets(device):
    kernel = load(device, "global_ids")
    for grid, sizes, offset in [
        (Grid(3, 4, offset=5), [12], [5]),
        (Grid(301, items=True, offset=4_000_000_000), [301], [4_000_000_000]),
        (Grid((4, 6), (2, 3), nd_range=True, offset=(0, 9)), [4, 6], [0, 9]),
        (Grid((3, 2, 2), offset=(1, 2, 3)), [3, 2, 2], [1, 2, 3]),
    ]:
        check(device, lambda out, grid=grid: kernel(out, grid=grid), global_ids(sizes, offset))
    kernel, grid = load(device, "all_ids"), Grid((2, 2), (4, 2), offset=(7, 1))
    check(device, lambda out: kernel(out, grid=grid), all_ids([8, 4], [4, 2], [7, 1]))


def test_a_global_offset_moves_only_the_global_ids(target):
    check_offsets(target)


def test_a_driver_is_given_the_offset_and_the_range(pocl):
    check_offsets(pocl)


@pytest.mark.parametrize(
    "name, sizes, local, offset",
    [
        ("all_ids", [100], [64], [3]),
        ("all_ids", [5], [64], []),
        ("all_ids", [8, 7], [4, 3], []),
        ("all_ids", [7, 5, 3], [5, 3, 2], [1, 0, 2]),
        ("required", [9, 7], [4, 3], [2, 2]),
    ],
)
def test_the_last_groups_may_be_partial(target, name, sizes, local, offset):
    kernel, grid = load(target, name), Grid(sizes, local, nd_range=True, offset=offset)
    check(target, lambda out: kernel(out, grid=grid), all_ids(sizes, local, offset))


def test_each_replay_has_its_own_size_and_offset(target):
    kernel, recorder = load(target, "all_ids"), target.record()
    out, size, offset = recorder.buffer(23 * 4 * 64), recorder.scalar(), recorder.scalar()
    # Two launches, so that a GPU's driver gets a graph whenever the groups are whole.
    for _ in range(2):
        kernel(out, grid=Grid(size, 8, nd_range=True, offset=offset), queue=recorder)
    graph = recorder.end()
    for size, offset in [(16, 0), (16, 5), (19, 5), (16, 0)]:
        check(
            target,
            lambda out, given=(size, offset): graph(out, *given),
            all_ids([size], [8], [offset]),
        )


def test_a_range_runs_in_parts_on_the_calling_thread(cpu):
    def in_parts(out):
        cpu.sync()
        for items in [range(11), range(11, 12), range(12, 35)]:
            grid = Grid((7, 5), (4, 3), nd_range=True, offset=(1, 2))
            load(cpu, "all_ids").run(out, grid=grid, groups=items)

    check(cpu, in_parts, all_ids([7, 5], [4, 3], [1, 2]))


@pytest.mark.parametrize("flags", [[], ["-cl-std=CL3.0", "-cl-uniform-work-group-size"]])
def test_partial_groups_are_refused_where_the_language_forbids_them(cpu, flags):
    source = "kernel void k(global int *p) { p[get_global_id(0)] = get_local_size(0); }"
    kernel, out = cpu.compile(source, "k", language="opencl", flags=flags), cpu.zeros(8, np.int32)
    with pytest.raises(tgrt.InvalidArgumentError, match=r"do not divide.*-cl-std=CL2\.0"):
        kernel(out, grid=Grid(7, 4, nd_range=True))
    kernel(out, grid=Grid(8, 4, nd_range=True))
    assert out.numpy().tolist() == [4] * 8


def test_a_stored_kernel_with_the_short_geometry_runs_but_takes_no_offset(target):
    name = {"CUDA": "sm_52", "DSP:SIM": "hexagonv65"}.get(target.name, platform.machine())
    stored = (FIXTURES / f"v1-opencl-{name.replace('x86_64', 'x86-64')}.tgbin").read_bytes()
    kernel, out = target.kernel(tgrt.Binary.from_bytes(stored), "swap"), target.zeros(4, np.int32)
    args = [out, tgrt.Local(8), np.int32([100, 0, 0, 10]).tobytes(), 3]
    kernel(*args, grid=Grid(4, 2, nd_range=True))
    assert out.numpy().tolist() == [12413, 12403, 12433, 12423]
    assert (kernel.vector_width, kernel.scalar_reason, kernel.sub_group_size) == (0, "", 0)
    with pytest.raises(tgrt.UnsupportedError, match=r"no global offset; compile it again"):
        kernel(*args, grid=Grid(2, 2, offset=1))
    with pytest.raises(tgrt.InvalidArgumentError, match="do not divide"):
        kernel(*args, grid=Grid(3, 2, nd_range=True))


def test_a_bundle_stores_a_range_and_an_offset(cpu, tmp_path):
    code = cpu.wrap(bytes(load(cpu, "all_ids").binary))
    grid = {"groups": [5], "local": [3], "nd_range": True, "offset": [{"variable": 1}]}
    launch = {"module": 0, "entry": "all_ids", "args": [{"tensor": [0, 0]}]} | grid
    manifest = {
        "modules": [{"binaries": [0], "options": {"language": "opencl"}}],
        "tensors": [
            {"name": "out", "role": "output", "function": 0, "dtype": "U32", "shape": [5, 23]},
            {"name": "first", "role": "variable", "function": 0, "dtype": "I64", "range": [0, 9]},
        ],
        "functions": [{"name": "run", "commands": [{"launch": launch}]}],
    }
    tgrt.Bundle.write(tmp_path / "ids.tgrt", manifest, [code])
    model = tgrt.Bundle(tmp_path / "ids.tgrt", cpu).instantiate()
    for first in [8, 0]:
        assert model("run", first=first)["out"].tolist() == all_ids([5], [3], [first])


def test_a_gpu_kernel_takes_as_many_bytes_of_arguments_as_documented():
    cuda = open_device("CUDA", TGRT_CUDA_LIB=STAND_IN)
    parameters = "".join(f", int a{n}" for n in range(3992 // 8 - 1))
    source = f"kernel void k(global int *p{parameters}) {{ *p = a497 + get_global_id(0); }}"
    out = cuda.zeros(1, np.int32)
    cuda.compile(source, "k", language="opencl")(out, *range(498), grid=Grid(1, offset=3))
    assert out.numpy()[0] == 500
