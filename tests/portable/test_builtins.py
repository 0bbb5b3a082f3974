"""Compares the pure built-ins with PoCL's. test_math.py covers the math functions.

Each name gets a scalar and a vector overload, or all of them with PORTABLE_FULL=1.
"""

import functools
import random
import re
from collections import defaultdict

import numpy as np
import pytest
from builtin_calls import DTYPES, FULL, REALS, Call, disagreement, integer, run
from builtin_families import FAMILIES


def sample(calls):
    kinds, choose = defaultdict(list), random.Random(0).choice
    for call in calls:
        name = re.sub(r"^as_\w+|^(convert_[a-z]+)\d+", r"\1", call.text)
        kinds[name, call.arguments[0][1] == call.result[1] == 1].append(call)
    return [choose(kind) for kind in kinds.values()]


def batches():
    if not FULL:
        return {"sample": sample(call for family in FAMILIES for call in family())}
    families = {family.__name__: list(family()) for family in FAMILIES}
    return {
        f"{name}-{start}": calls[start : start + 180]
        for name, calls in families.items()
        for start in range(0, len(calls), 180)
    }


BATCHES = batches()


@pytest.fixture(scope="module")
def reference(pocl):
    # With groups of one, PoCL spends no time vectorising.
    return functools.cache(lambda batch: run(pocl, BATCHES[batch], group=1))


def check(device, calls, expected):
    results = zip(calls, run(device, calls), expected, strict=True)
    wrong = [problem for each in results if (problem := disagreement(*each))]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("batch", BATCHES)
def test_built_ins_give_what_pocl_gives(device, reference, batch):
    # Simulated devices are slow to compile for.
    every = 1 if FULL or device.name in ("CPU", "LLVM") else 5
    check(device, BATCHES[batch][::every], reference(batch)[::every])


def test_a_nan_is_neither_less_nor_greater(device):
    """LLVM's code for Hexagon gets this wrong, however it is spelled."""
    calls = [
        Call(text, (integer(scalar) if n > 1 else "int", n), [(scalar, n)] * 2)
        for scalar, n in [("float", 1), ("double", 1), ("float", 3), ("double", 2)]
        for text in ["islessgreater(a, b)", "(b < a) | (a < b)"]
    ]
    with np.errstate(invalid="ignore"):
        holds = [np.less(*call.values()) | np.greater(*call.values()) for call in calls]
    check(device, calls, [np.where(each, 1 if each.shape[1] == 1 else -1, 0) for each in holds])


def test_the_count_of_a_rotation_wraps(device):
    """LLVM's code for Hexagon gets this wrong too."""
    calls, expected = [], []
    for t in [("uchar", 1), ("ushort", 2), ("uint", 1), ("uint", 3), ("ulong", 1), ("ulong", 2)]:
        calls += [Call("rotate(a, b)", t, [t, t])]
        a, b = calls[-1].values()
        left, right = b % (8 * a.itemsize), -b % (8 * a.itemsize)
        expected += [a << left | a >> right]
        if a.itemsize >= 4:
            calls += [Call("a >> b | a << -b", t, [t, t])]
            expected += [a >> left | a << right]
    check(device, calls, expected)


def test_the_lanes_of_a_vector_stay_apart(device, pocl):
    """With the obvious implementations, LLVM's Hexagon back end mixes up lanes or crashes."""
    wanted = {"shuffle(a, b) of float2, uint8", "shuffle(a, b) of char16, uchar16"}
    wanted |= {"convert_uchar3_rtp(a) of double3", "convert_uchar4(a) of float4"}
    wanted |= {"isfinite(a) of float3", "isfinite(a) of double8"}
    calls = [call for family in FAMILIES for call in family() if str(call) in wanted]
    assert len(calls) == len(wanted)
    check(device, calls, run(pocl, calls, group=1))


def norm(x):
    """hypot neither overflows nor underflows, but lets an infinity hide a NaN."""
    size = np.hypot.reduce(abs(x.astype(np.longdouble)), axis=1, keepdims=True)
    return np.where(np.isnan(x).any(axis=1, keepdims=True), np.nan, size)


def direction(x):
    x = np.where(np.isinf(x).any(axis=1, keepdims=True), np.sign(x) * np.isinf(x), x)
    return np.where(norm(x) == 0, x, x / norm(x))


@np.errstate(all="ignore")
def test_length_distance_and_normalize_are_accurate_at_the_extremes(device):
    calls, models = [], []
    for t in [(scalar, n) for scalar in REALS for n in ([1, 2, 3, 4] if FULL else [2, 3])]:
        calls += [Call("length(a)", (t[0], 1), [t]), Call("normalize(a)", t, [t])]
        calls += [Call("distance(a, b)", (t[0], 1), [t, t])]
        models += [norm, direction, lambda a, b: norm(a - b)]
    for call, model, got in zip(calls, models, run(device, calls), strict=True):
        info = np.finfo(DTYPES[call.result[0]])
        expected = model(*call.values())
        # One rounding may decide whether a length near the largest number overflows.
        limit = np.where(np.isinf(expected), np.inf, info.max)
        got, expected = np.minimum(got, limit), np.minimum(expected, limit)
        np.testing.assert_allclose(
            got, expected, 3 * info.eps, 4 * info.smallest_subnormal, err_msg=str(call)
        )
