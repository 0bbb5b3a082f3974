"""What the vectoriser chooses, and cases that random kernels are unlikely to reach."""

import re
from pathlib import Path

import numpy as np
import pytest

import tgrt
from tgrt import Grid

SOURCE = (Path(__file__).parent / "kernels/lockstep.cl").read_text()
HEAD = "kernel void k(global float *out, global const float *in, global int *at, int n)"
ID = "int i = get_global_id(0);"


@pytest.fixture(scope="module")
def lockstep():
    [binary] = tgrt.compile_binaries([SOURCE], language="opencl")
    return binary


def run(cpu, kernel, items, length=None):
    out = cpu.array(np.zeros(length or items, np.int32))
    kernel(out, cpu.array(np.zeros(2, np.int32)), grid=Grid(1, items))
    return out.numpy().tolist()


def for_avx2(body):
    [binary] = tgrt.compile_binaries([f"{HEAD} {{ {body} }}"], "x86-64-v3", language="opencl")
    return binary.disassemble()


@pytest.mark.parametrize("name", ["take_ticket", "count_under_lock"])
@pytest.mark.parametrize("items", [64, 7])
def test_work_items_keep_their_own_tickets_across_a_barrier(cpu, lockstep, name, items):
    assert sorted(run(cpu, cpu.kernel(lockstep, name), items)) == list(range(items))


def test_stores_stay_on_their_side_of_a_sub_group_barrier(cpu, lockstep):
    assert run(cpu, cpu.kernel(lockstep, "overwrite_neighbour"), 8, 9) == [1] + [2] * 8


def test_a_partial_sub_group_does_not_change_what_the_others_read(cpu, lockstep):
    assert run(cpu, cpu.kernel(lockstep, "read_then_change"), 12) == [
        *range(10, 18),
        *range(10, 14),
    ]


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("groups", [{"items": True}, {"local": (4, 2, 5), "nd_range": True}])
def test_every_work_item_runs_once_whichever_axis_is_consecutive(cpu, axis, groups):
    sizes, order = (36, 70, 45), [(axis + step) % 3 for step in [2, 1, 0]]
    a, b, c = (f"(get_global_id({at}) - get_global_offset({at}))" for at in order)
    place = f"({a} * get_global_size({order[1]}) + {b}) * get_global_size({axis}) + {c}"
    body = f"at[{place}] += get_global_id(0) + 100 * get_global_id(1) + 10000 * get_global_id(2);"
    kernel = cpu.compile(f"kernel void k(global int *at) {{ {body} }}", "k", language="opencl")
    out = cpu.array(np.zeros(sizes, np.int32))
    kernel(out, grid=Grid(sizes, offset=(1, 2, 3), **groups))
    x, y, z = np.indices(sizes)
    expected = (x + 1) + 100 * (y + 2) + 10000 * (z + 3)
    assert kernel.vector_width > 1
    assert np.array_equal(out.numpy().ravel(), expected.transpose(order).ravel())


def test_an_id_that_does_not_fit_an_int_wraps_around(cpu, lockstep):
    first, out = 2**31 - 100, cpu.array(np.zeros(256, np.int64))
    cpu.kernel(lockstep, "narrow_id")(out, grid=Grid(256, items=True, offset=first))
    assert np.array_equal(out.numpy(), np.arange(first, first + 256).astype(np.int32))


def test_an_overflow_in_an_inactive_lane_does_not_reach_the_others(cpu):
    kernel = cpu.compile(
        SOURCE, "overflow_in_inactive_lane", language="opencl", flags=["-fvectorize-width=16"]
    )
    assert run(cpu, kernel, 16) == [0] * 8 + list(range(8))


@pytest.mark.parametrize(
    ("body", "flags", "reason"),
    [
        (ID + "float s = 0; for (int j = 0; j < n; j++) s += in[j] * i; out[i] = s;", [], None),
        (ID + "float x = in[i]; while (x < n) x = x * x + 1; out[i] = x;", [], None),
        (ID + "out[i] = in[i] * 2;", ["-fno-vectorize"], "build options"),
        ("out[get_group_id(0)] = n;", [], "does not use the work-item's id"),
        (ID + "while (atomic_xchg(at, 1)); out[0] += in[i]; atomic_xchg(at, 0);", [], "waiting"),
        (
            ID + "int s = 0; for (int j = 0; j < n; j++) s += at[i * n + j]; out[i] = s;",
            [],
            "loops",
        ),
        (ID + "atomic_add(at + at[i], at[at[i + n]]);", [], "times as long"),
    ],
)
def test_a_kernel_says_whether_it_was_vectorised_and_why_not(cpu, body, flags, reason):
    kernel = cpu.compile(f"{HEAD} {{ {body} }}", "k", language="opencl", flags=flags)
    assert (kernel.vector_width > 1) == (reason is None), kernel.scalar_reason
    assert reason in kernel.scalar_reason if reason else not kernel.scalar_reason


@pytest.mark.parametrize("width", ["3", "128", "wide", ""])
def test_a_width_that_cannot_be_had_is_refused(cpu, width):
    with pytest.raises(tgrt.InvalidArgumentError, match="power of two"):
        cpu.compile(HEAD + "{}", "k", language="opencl", flags=[f"-fvectorize-width={width}"])


def test_consecutive_addresses_in_a_loop_need_no_gather():
    loop = "float s = 0; for (int j = 0; j < n; j++) s += in[j * n + i] * in[j]; out[i] = s;"
    code = for_avx2(ID + loop)
    assert re.search(r"vfmadd\d+ps.*ymm", code)
    assert "vbroadcastss" in code
    assert "gather" not in code


def test_scattered_addresses_use_a_gather_with_32_bit_indices():
    assert "vgatherdps" in for_avx2(ID + "out[i] = sqrt(in[at[i]]) / n;")


@pytest.mark.parametrize(
    "step",
    [
        "s = s * 3 + *p; p += n;",
        "cells[i] = s; barrier(CLK_LOCAL_MEM_FENCE); s += cells[63 - i]; barrier(0);",
        "if (in[{0}] > n) barrier(0); s = (s ^ at[i + {0}]) * 3;",
    ],
    ids=["pointers", "barriers", "conditional barriers"],
)
def test_code_grows_no_faster_than_the_source(step):
    start = ID + "local int cells[64]; global int *p = at + at[i]; int s = 0;"
    bodies = [start + "".join(map(step.format, range(n))) + "at[i] = s;" for n in [16, 48]]
    sources = [f"{HEAD} {{ {body} }}" for body in bodies]
    flags = ["-fvectorize-width=8"]
    small, large = tgrt.compile_binaries(sources, "x86-64-v3", language="opencl", flags=flags)
    assert len(bytes(large)) < 4 * len(bytes(small))
