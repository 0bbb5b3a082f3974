"""Arithmetic on half, its built-in functions, and the integer dot products, against NumPy."""

from itertools import product

import numpy as np
import pytest
from builtin_calls import FULL, INTEGERS, WITH_HALF, Call, disagreement, run, vector
from builtin_families import ROUNDINGS, fits
from conftest import NEWEST_CLANG, OLDEST_CLANG, compiling_with
from math_table import FUNCTIONS, named
from math_trial import Trial

import tgrt

HALF, WIDE = np.float16, np.float64


def truth(holds):
    return holds * (1 if holds.shape[1] == 1 else -1)


def operators(n):
    t, bits = ("half", n), ("ushort", n)
    tested = ("int", 1) if n == 1 else ("short", n)
    yield Call("a + b", t, [t, t]), np.add
    yield Call("a / b", t, [t, t]), np.divide
    # Each operation rounds to half.
    yield Call("(a - b) * c / b", t, [t, t, t]), lambda a, b, c: (a - b) * c / b
    yield Call("a < b ? -a : b", t, [t, t]), lambda a, b: np.where(a < b, -a, b)
    yield Call("isgreaterequal(a, b)", tested, [t, t]), lambda a, b: truth(a >= b)
    yield Call("isnormal(a)", tested, [t]), lambda a: truth(np.isfinite(a) & (abs(a) >= 2**-14))
    yield Call("signbit(a)", tested, [t]), lambda a: truth(np.signbit(a))
    yield Call("step(a, b)", t, [t, t]), lambda a, b: 1 - (b < a)
    yield Call("mix(a, b, c)", t, [t, t, t], tolerance=8), lambda a, b, c: a + (WIDE(b) - a) * c
    yield Call("clamp(a, -1.h, 2.h)", t, [t], np.isfinite), lambda a: np.clip(a, -1, 2)
    chosen = (lambda c: c != 0) if n == 1 else (lambda c: c >= 0x8000)
    yield Call("select(a, b, c)", t, [t, t, bits]), lambda a, b, c: np.where(chosen(c), b, a)


def vectors():
    t, one = ("half", 4), ("half", 1)

    def total(x):
        return x.sum(axis=1, keepdims=True)

    yield Call("dot(a, b)", one, [t, t], tolerance=1), lambda a, b: total(WIDE(a) * b)
    yield Call("length(a)", one, [t], tolerance=1), lambda a: total(WIDE(a) ** 2) ** 0.5
    yield Call("normalize(a)", t, [t], tolerance=1), lambda a: a / total(WIDE(a) ** 2) ** 0.5
    mask = ("ushort", 4)
    yield Call("shuffle(a, b)", t, [t, mask]), lambda a, b: np.take_along_axis(a, b % 4, 1)


def to_half(rounding):
    def convert(x):
        x = WIDE(x)
        nearest = HALF(x)
        up = np.where(nearest < x, np.nextafter(nearest, HALF(np.inf)), nearest)
        down = np.where(nearest > x, np.nextafter(nearest, HALF(-np.inf)), nearest)
        return {"_rtp": up, "_rtn": down, "_rtz": np.where(x < 0, up, down)}.get(rounding, nearest)

    return convert


def to_integer(scalar, rounding):
    whole = {"_rte": np.rint, "_rtp": np.ceil, "_rtn": np.floor}.get(rounding, np.trunc)
    info = np.iinfo(WITH_HALF[scalar])

    def convert(x):
        numbers = np.nan_to_num(whole(WIDE(x)), posinf=2.0**70, neginf=-(2.0**70))
        return np.vectorize(lambda v: min(max(int(v), info.min), info.max), [info.dtype])(numbers)

    return convert


def conversions():
    for turn, (scalar, rounding) in enumerate(product(WITH_HALF, ROUNDINGS)):
        n = [1, 3, 1, 2][turn % 4]
        t, other = ("half", n), (scalar, n)
        is_sampled = FULL or turn % 6 == 0
        if is_sampled or scalar in ("float", "double"):
            yield Call(f"convert_{vector(*t)}{rounding}(a)", t, [other]), to_half(rounding)
        name = f"convert_{vector(*other)}"
        if is_sampled and scalar in INTEGERS:
            model, defined = to_integer(scalar, rounding), lambda a, s=scalar: fits(s)(WIDE(a))
            yield Call(f"{name}{rounding}(a)", other, [t], defined), model
            yield Call(f"{name}_sat{rounding}(a)", other, [t]), model
        elif is_sampled:
            yield Call(f"{name}{rounding}(a)", other, [t]), WIDE


def byte_dots():
    for a, b in ["uu", "ss", "us", "su"]:
        result = ("uint" if a + b == "uu" else "int", 1)
        types = [("uchar" if sign == "u" else "char", 4) for sign in (a, b)]
        info = np.iinfo(WITH_HALF[result[0]])

        def model(a, b, c=0, info=info):
            exact = (np.int64(a) * b).sum(axis=1, keepdims=True) + c
            return np.clip(exact, info.min, info.max)

        packed = f"4x8packed_{a}{b}_{result[0]}(as_uint(a), as_uint(b)"
        for text in ["dot(a, b)", f"dot_{packed})"]:
            yield Call(text, result, types), model
        for text in ["dot_acc_sat(a, b, c)", f"dot_acc_sat_{packed}, c)"]:
            yield Call(text, result, [*types, result]), model


@np.errstate(all="ignore")
def check(device, cases):
    results = zip(cases, run(device, [call for call, _ in cases]), strict=True)
    wrong = [disagreement(call, got, model(*call.values())) for (call, model), got in results]
    assert not any(wrong), "\n".join(filter(None, wrong))


def test_operators_and_built_ins_give_what_numpy_gives(device):
    cases = [*operators(1), *operators(3), *vectors(), *conversions(), *byte_dots()]
    # Simulated devices are slow to compile for.
    check(device, cases[2::3] if device.name != "CPU" and not FULL else cases)


@pytest.mark.parametrize("compiler", [OLDEST_CLANG, NEWEST_CLANG])
def test_other_clangs_round_each_operation(cpu, compiler):
    with compiling_with(compiler):
        check(cpu, list(operators(2))[:4])


def rounded_once(functions):
    """Computing in float leaves little more than the error of rounding to half."""
    return [function._replace(ulps=min(function.ulps, 0.51)) for function in functions]


def test_every_math_function_is_within_its_bound(cpu):
    Trial("half", share=100).check(cpu, rounded_once(FUNCTIONS))


def test_math_needs_no_instructions_for_half(cpu):
    functions = rounded_once(named("exp fma fmin floor nextafter fract"))
    Trial("half", share=20).check(cpu, functions, lanes=3, target="x86-64")


def test_a_kernel_takes_halves_by_value_and_in_buffers(device):
    source = """kernel void k(global half *out, char c, half h, half4 v) {
        vstore4(v * h + (half)c, 0, out);
    }"""
    out, v = device.array(np.zeros(4, HALF)), HALF([1, 2, 3, 0.1])
    device.compile(source, "k", language="opencl")(out, 1, HALF(0.5), v.tobytes())
    np.testing.assert_array_equal(out.numpy(), v / 2 + 1)


@pytest.mark.parametrize("target", ["gfx90a", "sm_50", "aarch64"])
def test_half_compiles_for_the_targets_that_cannot_run_here(target):
    source = Trial("half", share=1).source(named("exp fma fmax rint"), lanes=2)
    [binary] = tgrt.compile_binaries([source], target, language="opencl")
    assert binary.entries == ["apply"]
