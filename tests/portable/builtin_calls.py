"""Runs many built-in calls on seeded inputs. They share one kernel, as PoCL compiles slowly."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import tgrt

FULL = os.environ.get("PORTABLE_FULL") == "1"
ITEMS = 2048
NAMES = "char uchar short ushort int uint long ulong float double"
DTYPES = dict(zip(NAMES.split(), map(np.dtype, "bBhHiIqQfd"), strict=True))
INTEGERS, REALS = list(DTYPES)[:8], list(DTYPES)[8:]
# PoCL has no arithmetic on half, so the calls that are compared with it leave that type out.
WITH_HALF = DTYPES | {"half": np.dtype("e")}
WIDTHS = [1, 2, 3, 4, 8, 16]


def vector(scalar, width):
    return scalar if width == 1 else f"{scalar}{width}"


def integer(scalar, prefix=""):
    """The integer type of the same size, which is unsigned if `prefix` is "u"."""
    return prefix + {1: "char", 2: "short", 4: "int", 8: "long"}[WITH_HALF[scalar].itemsize]


def integer_inputs(dtype, random, count):
    bits = 8 * dtype.itemsize
    near = [sign * (1 << bit) + by for bit in range(bits) for sign in (1, -1) for by in (-1, 0, 1)]
    # Halfway between two floats or doubles, and either side of that.
    ties = [(1 << bits - 2) + (odd << bits - 2 >> p) for p in (24, 53) for odd in (1, 3)]
    near += [sign * tie + by for tie in ties for sign in (1, -1) for by in (-1, 0, 1)]
    edges = np.array([value % 2**64 for value in near], np.uint64).astype(dtype)
    top = np.iinfo(dtype).max
    ends = np.array([0, 1, 2, top, top - 1, top // 2, top // 2 + 1], dtype)
    anything = random.integers(0, 2**64, count, np.uint64).astype(dtype)
    return np.concatenate([ends, ~ends]), edges, anything


def real_inputs(dtype, random, count):
    info = np.finfo(dtype)
    ends = np.array([0, 1, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal], dtype)
    # The limits of every integer type and of the narrower float types, and rounding ties.
    marks = [2.0**bit - by for bit in (0, 1, 7, 8, 15, 16, 23, 31, 32) for by in (0, 0.5, 1, 1.5)]
    marks += [2.0**bit for bit in (-150, -149, -126, -25, -24, -14, 24, 52, 53, 63, 64)]
    marks += [65504, 65520, 3 * 2.0**-25, 2.0**-14 - 2.0**-25, 2.0**128 - 2.0**103, 2.0**128]
    marks += [1 + odd * 2.0**-bit for odd in (1, 3) for bit in (11, 24)]
    marks = np.array(marks).astype(dtype)
    edges = np.concatenate([marks, np.nextafter(marks, ends[2]), np.nextafter(marks, -ends[2])])
    anything = np.ldexp(
        random.uniform(-1, 1, count), random.integers(-28, 66 if info.bits > 16 else 17, count)
    ).astype(dtype)
    anything[::8] = random.integers(0, 256, count // 8 * dtype.itemsize, np.uint8).view(dtype)
    return np.concatenate([ends, -ends]), np.concatenate([edges, -edges]), anything


@functools.cache
def inputs(scalar, small_range):
    """Three rows of arguments: every pair of extremes, every edge, and then a random mixture."""
    dtype, count = WITH_HALF[scalar], ITEMS * 16
    random = np.random.default_rng(list(WITH_HALF).index(scalar))
    if small_range:
        return random.uniform(-2, 2, (3, count)).astype(dtype)
    rows = []
    for spread in (np.repeat, np.tile, lambda ends, n: random.choice(ends, n * n)):
        with np.errstate(over="ignore"):
            make = real_inputs if dtype.kind == "f" else integer_inputs
            ends, edges, anything = make(dtype, random, count)
        kinds = [random.choice(ends, count), random.choice(edges, count), anything, anything]
        mixture = np.choose(random.integers(0, 4, count), kinds)
        rows.append(np.concatenate([spread(ends, len(ends)), random.permutation(edges), mixture]))
    return np.stack(rows)[:, :count].copy()


@dataclass(frozen=True)
class Call:
    """An expression in `a`, `b` and `c`. Each type is a scalar's name and a width."""

    text: str
    result: tuple[str, int]
    arguments: list[tuple[str, int]]
    # Given the arguments, returns a mask of the results that the specification defines.
    defined: Callable | None = None
    # The allowed error, in epsilons. If it is not 0, the arguments are between -2 and 2.
    tolerance: float = 0

    def __str__(self):
        return f"{self.text} of {', '.join(vector(*each) for each in self.arguments)}"

    def values(self):
        return [
            lanes(inputs(scalar, self.tolerance > 0)[row], width)
            for row, (scalar, width) in enumerate(self.arguments)
        ]

    def size(self):
        return ITEMS * padded(self.result[1]) * WITH_HALF[self.result[0]].itemsize


def padded(width):
    return 4 if width == 3 else width


def lanes(values, width):
    return values[: ITEMS * padded(width)].reshape(ITEMS, -1)[:, :width]


def source(calls, starts):
    lines, offset = [], 0
    for call in calls:
        lines.append("{")
        for row, (scalar, width) in enumerate(call.arguments):
            start = (
                starts[scalar, call.tolerance > 0] + row * ITEMS * 16 * WITH_HALF[scalar].itemsize
            )
            kind = vector(scalar, width)
            lines.append(f"{kind} {'abc'[row]} = ((global const {kind} *)(in + {start}))[i];")
        lines.append(f"((global {vector(*call.result)} *)(out + {offset}))[i] = {call.text}; }}")
        offset += call.size()
    head = "kernel void calls(global uchar *restrict out, global const uchar *restrict in) {"
    return "\n".join([head, "size_t i = get_global_id(0);", *lines, "}"])


def run(device, calls, group=64):
    """The results of each call, with a row for each work-item."""
    pools = {
        (s, small_range): inputs(s, small_range)
        for s in WITH_HALF
        for small_range in sorted({False, s not in INTEGERS})
    }
    sizes = np.cumsum([0] + [pool.nbytes for pool in pools.values()])
    kernel = device.compile(
        source(calls, dict(zip(pools, sizes, strict=False))), "calls", language="opencl"
    )
    data = np.concatenate([pool.reshape(-1).view(np.uint8) for pool in pools.values()])
    ends = np.cumsum([call.size() for call in calls])
    out = device.zeros(int(ends[-1]), "uint8")
    kernel(out, device.array(data, copy=True), grid=tgrt.Grid(ITEMS // group, group))
    parts = zip(calls, np.split(out.numpy(copy=True), ends[:-1]), strict=True)
    return [lanes(part.view(WITH_HALF[call.result[0]]), call.result[1]) for call, part in parts]


def same(got, expected):
    """Whether each pair has the same bits, or is two NaNs."""
    bits = f"u{got.itemsize}"
    return (got.view(bits) == expected.view(bits)) | ((got != got) & (expected != expected))


@np.errstate(all="ignore")
def disagreement(call, got, expected):
    """Describes the first wrong result, if there is one."""
    values, expected = call.values(), expected.astype(got.dtype)
    right = same(got, expected)
    if call.tolerance:
        allowed = call.tolerance * np.finfo(got.dtype).eps * np.maximum(abs(expected), 1)
        right |= abs(got - expected) <= allowed
    if call.defined:
        defined = call.defined(*values)
        assert defined.mean() > 0.05, f"{call} is hardly tested"
        right |= ~defined
    if right.all():
        return None
    row, lane = np.argwhere(~right)[0]
    given = [each[row].tolist() for each in values]
    return f"{call}: {given} gives {got[row, lane]!r} in lane {lane}, not {expected[row, lane]!r}"
