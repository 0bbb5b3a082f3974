"""A call of every overload of the pure built-ins. math_table.py has the math functions."""

from itertools import product

import numpy as np
from builtin_calls import DTYPES, INTEGERS, REALS, WIDTHS, Call, integer, vector

ROUNDINGS = ["", "_rte", "_rtz", "_rtp", "_rtn"]


def both_finite(a, b):
    return np.isfinite(a) & np.isfinite(b) & ((a != 0) | (b != 0))


def integers():
    for scalar, n in product(INTEGERS, WIDTHS):
        t, unsigned = (scalar, n), (integer(scalar, "u"), n)
        yield Call("abs(a)", unsigned, [t])
        yield Call("abs_diff(a, b)", unsigned, [t, t])
        for name in ["clz", "popcount"]:
            yield Call(f"{name}(a)", t, [t])
        for name in ["add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate"]:
            yield Call(f"{name}(a, b)", t, [t, t])
        for name in ["mad_hi", "mad_sat"]:
            yield Call(f"{name}(a, b, c)", t, [t, t, t])
        for other in sorted({t, (scalar, 1)}):
            yield Call("min(a, b)", t, [t, other])
            yield Call("max(a, b)", t, [t, other])
            yield Call("clamp(a, b, c)", t, [t, other, other], lambda a, b, c: b <= c)
        if integer(scalar) == "int":
            yield Call("mul24(a >> 8, b >> 8)", t, [t, t])
            yield Call("mad24(a >> 8, b >> 8, c)", t, [t, t, t])
        if integer(scalar) != "long":
            yield Call("upsample(a, b)", (INTEGERS[INTEGERS.index(scalar) + 2], n), [t, unsigned])


def common():
    for scalar, n in product(REALS, WIDTHS):
        t = (scalar, n)
        yield Call("sign(a)", t, [t])
        yield Call("degrees(a)", t, [t], tolerance=2)
        yield Call("radians(a)", t, [t], tolerance=2)
        for other in sorted({t, (scalar, 1)}):
            yield Call("min(a, b)", t, [t, other], both_finite)
            yield Call("max(a, b)", t, [t, other], both_finite)
            yield Call("clamp(a, b, c)", t, [t, other, other], clamp_is_defined)
            yield Call("step(a, b)", t, [other, t])
            yield Call("mix(a, b, c / 4 + 0.5f)", t, [t, t, other], tolerance=4)
            yield Call("smoothstep(a, b, c)", t, [other, other, t], lambda a, b, c: a < b, 4)


def clamp_is_defined(x, low, high):
    """fmin and fmax may give either of two zeros."""
    return ~(low > high) & (1 * (x == 0) + (low == 0) + (high == 0) < 2)


def geometric():
    for scalar, n in product(REALS, WIDTHS[:4]):
        t, one = (scalar, n), (scalar, 1)
        yield Call("dot(a, b)", one, [t, t], tolerance=16)
        if n > 2:
            yield Call("cross(a, b)", t, [t, t], tolerance=8)
        for prefix, tolerance in [("", 4), ("fast_", 8192)][: 2 if scalar == "float" else 1]:
            yield Call(f"{prefix}length(a)", one, [t], tolerance=tolerance)
            yield Call(f"{prefix}distance(a, b)", one, [t, t], tolerance=tolerance)
            yield Call(f"{prefix}normalize(a)", t, [t], tolerance=tolerance)


def relational():
    for scalar, n in product(REALS, WIDTHS):
        t, truth = (scalar, n), ("int" if n == 1 else integer(scalar), n)
        for name in ["isfinite", "isinf", "isnan", "isnormal", "signbit"]:
            yield Call(f"{name}(a)", truth, [t])
        for name in ["equal", "notequal", "greater", "greaterequal", "less", "lessequal"]:
            yield Call(f"is{name}(a, b)", truth, [t, t])
        for name in ["islessgreater", "isordered", "isunordered"]:
            yield Call(f"{name}(a, b)", truth, [t, t])
    for scalar, n in product(INTEGERS[::2], WIDTHS):
        yield Call("any(a & b & c)", ("int", 1), [(scalar, n)] * 3)
        yield Call("all(a | b | c)", ("int", 1), [(scalar, n)] * 3)


def selections():
    for scalar, n in product(DTYPES, WIDTHS):
        t, bits = (scalar, n), (integer(scalar, "u"), n)
        yield Call("bitselect(a, b, c)", t, [t, t, t])
        yield Call("select(a, b, c)", t, [t, t, bits])
        yield Call("select(a, b, c)", t, [t, t, (integer(scalar), n)])
        yield Call(f"as_{vector(*t)}(a)", t, [bits])
        yield Call("vec_step(a)", ("int", 1), [t])
    for scalar, m, n in product(DTYPES, [2, 4, 8, 16], [2, 4, 8, 16]):
        mask = (integer(scalar, "u"), n)
        yield Call("shuffle(a, b)", (scalar, n), [(scalar, m), mask])
        yield Call("shuffle2(a, b, c)", (scalar, n), [(scalar, m), (scalar, m), mask])


def fits(scalar):
    """Without _sat, a real number that is out of range may give anything."""
    info = np.iinfo(DTYPES[scalar])
    return lambda a: (np.floor(a) >= float(info.min)) & (np.ceil(a) < float(info.max + 1))


def conversions():
    for to, scalar, n, rounding in product(DTYPES, DTYPES, WIDTHS, ROUNDINGS):
        name, t = f"convert_{vector(to, n)}", (scalar, n)
        defined = fits(to) if to in INTEGERS and scalar in REALS else None
        yield Call(f"{name}{rounding}(a)", (to, n), [t], defined)
        if to in INTEGERS:
            yield Call(f"{name}_sat{rounding}(a)", (to, n), [t])


FAMILIES = [integers, common, geometric, relational, selections, conversions]
