"""The math built-ins: their accuracy, their special cases and their overloads."""

import itertools
import re

import numpy as np
import pytest
from conftest import NEWEST_CLANG, OLDEST_CLANG, compiling_with
from math_table import FUNCTIONS, NATIVE, REDUCED, named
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


def errors_of(trial, device, functions, **how):
    """Each function with its exact results and its errors. Subnormal numbers are left out."""
    for function, (got, _) in zip(functions, trial.run(device, functions, **how), strict=True):
        wanted = trial.expected(function.reference)
        # An overflow is one ulp above the largest float.
        finite = np.where(
            abs(wanted) < 2.0**128, np.clip(np.float64(got), -(2.0**128), 2.0**128), got
        )
        errors = trial.errors(function, finite, wanted, exact_zeros=False)
        for size in map(abs, [trial.inputs["x"], trial.inputs["y"], wanted]):
            errors[(size > 0) & (size < 2.0**-125)] = 0
        yield function, got, wanted, errors


@pytest.mark.parametrize("target", [None, "x86-64"])
def test_half_functions_keep_their_bound_and_their_special_cases(cpu, target):
    trial = Trial("float", share=100)
    is_large = np.isfinite(trial.inputs["x"]) & (abs(trial.inputs["x"]) > 2**16)
    for function, *_, errors in errors_of(trial, cpu, REDUCED, target=target):
        is_wave = function.name[-3:] in ("sin", "cos", "tan")
        assert errors[~(is_wave & is_large)].max() <= function.ulps, function.call


def moderate():
    """Inputs for which every function is finite, and the tangent is not steep."""
    trial, random = Trial("float", share=1), np.random.default_rng(0)
    x = random.uniform(0.05, 1.4, trial.count) + np.pi * random.integers(0, 8, trial.count)
    trial.inputs |= {"x": np.float32(x), "y": np.float32(random.uniform(-4, 4, trial.count))}
    return trial


def test_native_functions_have_about_five_digits(device):
    for function, got, wanted, _ in errors_of(moderate(), device, NATIVE):
        np.testing.assert_allclose(got, wanted, rtol=3e-5, atol=1e-6, err_msg=function.call)


@pytest.mark.parametrize("flag", ["-cl-unsafe-math-optimizations", "-cl-fast-relaxed-math"])
@np.errstate(all="ignore")
def test_relaxed_functions_are_within_the_relaxed_bounds(cpu, flag):
    trial, functions = Trial("float", share=200), named("exp exp2 log log2 sin cos pow")
    x, y = trial.inputs["x"], trial.inputs["y"]
    for function, got, wanted, errors in errors_of(trial, cpu, functions, flags=[flag]):
        is_defined = np.isfinite(x) & np.isfinite(y) & (abs(wanted) < 3e38)
        if function.name in ("sin", "cos"):
            is_right = (abs(x) > 1000) | (abs(np.where(is_defined, got - wanted, 0)) < 2.0**-20)
        elif function.name == "pow":
            is_right = (errors <= 8192) | ((abs(y) > 2**24) & (abs(x) != 1))
        else:
            is_right = errors <= 3 + ("exp" in function.name) * np.floor(2 * abs(np.float64(x)))
        assert is_right[is_defined].all(), (function.call, x[is_defined & ~is_right])


def test_results_that_programs_rely_on_are_exact(cpu):
    """No bound promises these."""
    checks = ["cos(x) == 1", "exp(x) == 1", "exp2(x + 9) == 512", "log2(x + 8) == 3"]
    checks += ["sin(x + M_PI_2_F) == 1", "pow(x + 2, x + 10) == 1024", "pow(x - 3, 3.f) == -27"]
    checks += ["tanh(x + 20) == 1", "erf(x - 5) == -1", "exp(x - 1e30f) == 0", "cbrt(x + 27) == 3"]
    stores = "".join(f"out[{at}] = {check};" for at, check in enumerate(checks))
    source = f"kernel void k(global int *out, float x) {{ {stores} }}"
    for flags in [[], ["-cl-fast-relaxed-math"]]:
        out = cpu.zeros(len(checks), "int32")
        cpu.compile(source, "k", language="opencl", flags=flags)(out, 0.0)
        assert [c for c, holds in zip(checks, out.numpy(), strict=True) if not holds] == [], flags


@pytest.mark.parametrize("compiler", [OLDEST_CLANG, NEWEST_CLANG])
@pytest.mark.parametrize(
    ("target", "instructions"),
    [
        ("sm_70", "ex2.approx lg2.approx sin.approx rsqrt.approx div.approx"),
        ("gfx90a", "v_exp_f32 v_log_f32 v_sin_f32 v_rsq_f32 v_rcp_f32"),
    ],
)
def test_native_functions_use_a_gpus_approximations(compiler, target, instructions):
    with compiling_with(compiler):
        [binary] = tgrt.compile_binaries([moderate().source(NATIVE)], target, language="opencl")
        code = binary.disassemble()
    assert [name for name in instructions.split() if name not in code] == []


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
    functions = FUNCTIONS + (REDUCED + NATIVE if name == "float" else [])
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
def test_the_common_functions_vectorise_and_call_no_library(target):
    source = Trial("float", share=1).source(COMMON)
    [binary] = tgrt.compile_binaries([source], target, language="opencl")
    code = binary.disassemble()
    assert re.search(r"sqrtps", code)
    assert not re.search(r"R_X86_64_PLT32\s+[a-z]\w*-", code)


@pytest.mark.parametrize("call", ["sin(x)", "tan(x)", "fmod(x, 0.3f)"])
def test_a_call_for_rare_arguments_does_not_keep_a_kernel_scalar(cpu, call):
    source = f"""kernel void k(global float *p, int n) {{
        float x = p[get_global_id(0)];
        while (n--) x += {call};
        p[get_global_id(0)] = x;
    }}"""
    assert cpu.compile(source, "k", language="opencl").vector_width > 1
