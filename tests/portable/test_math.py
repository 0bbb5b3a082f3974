"""The math built-ins: their accuracy, their special cases and their overloads."""

import itertools
import re

import pytest
from math_table import FUNCTIONS, RELAXED, named
from math_trial import BITS, REALS, Trial

import tgrt

COMMON = named("exp exp2 exp10 log log2 log10 sin cos tan tanh pow powr sqrt rsqrt erf atan atan2")
# Includes the functions that trigger bugs in LLVM's Hexagon back end.
SAMPLE = named("exp tanh log sin atan2 pow sqrt rint fma fmod maxmag")
# One function for each way in which the vector overloads are generated.
SHAPES = named("exp2 sin round fmin fma ilogb ldexp sincos frexp remquo")


@pytest.fixture(scope="module", params=REALS)
def trial(request):
    return Trial(request.param, share=500)


def test_every_function_is_within_its_bound(cpu, trial):
    trial.check(cpu, FUNCTIONS)


def test_the_bounds_need_no_fused_multiplication(cpu, trial):
    trial.check(cpu, FUNCTIONS, target="x86-64")


def test_the_bounds_hold_in_a_vectorised_loop(cpu, trial):
    trial.check(cpu, COMMON)


def test_half_and_native_functions_are_as_good_as_plain_ones(cpu):
    Trial("float", share=50).check(cpu, RELAXED)


@pytest.mark.parametrize("name", REALS)
def test_each_device_is_within_the_bounds(device, name):
    Trial(name, share=20).check(device, SAMPLE)


def test_every_function_agrees_with_pocl(cpu, pocl, trial):
    ours, theirs = trial.run(cpu, FUNCTIONS), trial.run(pocl, FUNCTIONS)
    for function, got, wanted in zip(FUNCTIONS, ours, theirs, strict=True):
        # PoCL departs from section 7.5 in the sign of some zeros, and in that of Γ at its poles.
        for at in range(1 if function.name == "lgamma_r" else 2):
            errors = trial.errors(function, got[at], wanted[at], exact_zeros=False)
            assert errors.max() <= 2 * function.ulps, function.call


@pytest.mark.parametrize(("name", "lanes"), [("float", 3), ("float", 4), ("double", 2)])
def test_vectors_work_lane_by_lane(cpu, name, lanes):
    Trial(name, share=20).check(cpu, SHAPES, lanes=lanes)


@pytest.mark.parametrize("lanes", [8, 16])
def test_wide_vectors_work_lane_by_lane(cpu, lanes):
    Trial("float", share=20).check(cpu, named("tanh cos fmax"), lanes=lanes)


def overloads(name, width):
    """A function that compiles only if each call has an overload that gives the right type."""
    real, integer = name + width, "int" + width
    functions = FUNCTIONS + (RELAXED if name == "float" else [])
    calls = {
        function.call.replace("&r", f"({space} REAL *)0").replace("&k", f"({space} {integer} *)0")
        for function in functions
        for space in ("global", "local", "private")
    }
    calls |= {"fmin(x, scalar)", "fmax(x, scalar)", "ldexp(x, 1)"}
    checks = "".join(
        f"_Static_assert(__builtin_types_compatible_p(__typeof__({call}), "
        f'{integer if "ilogb" in call else real}), "");\n'
        for call in sorted(calls)
    )
    return (
        f"void {real}_calls({name} scalar, {integer} n, {BITS[name]}{width} CODE) {{\n"
        f"typedef {real} REAL; REAL x, y, z;\n{checks}}}\n"
    )


def test_every_overload_exists():
    kinds = itertools.product(REALS, ["", "2", "3", "4", "8", "16"])
    source = "".join(itertools.starmap(overloads, kinds)) + "kernel void nothing(void) {}"
    [binary] = tgrt.compile_binaries([source], language="opencl")
    assert binary.entries == ["nothing"]


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v3"])
def test_the_common_functions_vectorise_and_call_nothing(target):
    source = Trial("float", share=1).source(COMMON)
    [binary] = tgrt.compile_binaries([source], target, language="opencl")
    code = binary.disassemble()
    # All the calls are in one loop, so one scalar function would keep sqrt scalar too.
    assert re.search(r"sqrtps", code)
    assert not re.search(r"\scallq?\s", code)
