"""Families of small C kernels whose results C defines, so that every device must agree on them.

Each kernel is `void k(T *out, const T *a, const T *b)` and sets `COUNT` elements.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

COUNT = 256
WIDTHS = [8, 16, 32, 64]
OPERATIONS = ["add", "sub", "mul"]
PICK_LANE = "({ x[0] = y[i % LANES]; x[1] = y[(i + 1) % LANES]; x; })"

HEADER = f"""
#include <stdint.h>
#define COUNT {COUNT}
typedef float float32_t;
typedef double float64_t;
"""

# How the expression of `x` and `y` is evaluated. clang vectorises the last two by itself.
SHAPES = {
    "scalar": '_Pragma("clang loop vectorize(disable) unroll(disable)")'
    " for (int i = 0; i < COUNT; i++) {{ T x = a[i], y = b[i]; out[i] = {0}; }}",
    "loop": "for (int i = 0; i < COUNT; i++) {{ T x = a[i], y = b[i]; out[i] = {0}; }}",
    "unrolled": '_Pragma("clang loop vectorize(disable) unroll(disable)")'
    ' for (int j = 0; j < COUNT; j += 4) {{ _Pragma("unroll") for (int i = j; i < j + 4; i++)'
    " {{ T x = a[i], y = b[i]; out[i] = {0}; }} }}",
}
VECTOR = """typedef T V __attribute__((vector_size({1} * sizeof(T)), aligned(sizeof(T))));
    _Pragma("nounroll") for (int i = 0; i < COUNT / {1}; i++) {{
        enum {{ LANES = {1} }};
        V x = ((V *)a)[i], y = ((V *)b)[i];
        ((V *)out)[i] = (V)({0});
    }}"""


class Kernel(NamedTuple):
    dtype: str
    body: str

    def source(self, name: str) -> str:
        kind = f"{self.dtype}_t"
        return (
            f"void {name}({kind} *restrict out, const {kind} *a, const {kind} *b) {{\n"
            f"    typedef {kind} T;\n    {self.body}\n}}\n"
        )


def in_each_shape(dtype: str, expressions: list[str]) -> Iterator[Kernel]:
    for shape, expression in itertools.product(SHAPES.values(), expressions):
        yield Kernel(dtype, shape.format(expression))


def comparisons() -> Iterator[Kernel]:
    tests = [f"x {sign} y" for sign in ["<", "<=", ">", ">=", "==", "!="]]
    tests += ["x < y || x > y", "x < 0", "x >= 1", "x < 0 || x > 0", "x == x && y == y && x != y"]
    tests += [f"__builtin_is{name}(x, y)" for name in ["lessgreater", "unordered"]]
    tests += [f"__builtin_is{name}(x)" for name in ["finite", "inf", "nan", "normal"]]
    uses = ["{}", "{} ? x : y", "{} ? y : x", "{} ? 0 : x", "{} ? x / 3 : y"]
    expressions = [
        use.format(f"{sign}({test})") for use in uses for test in tests for sign in ["", "!"]
    ]
    expressions += ["x < -1 ? -1 : x > 1 ? 1 : x", "x > 0 ? x : -x", "(x > y) - (x < y)"]
    expressions += [f"__builtin_f{name}(x, y) + 0" for name in ["min", "max", "minf", "maxf"]]
    expressions += ["__builtin_fpclassify(1, 2, 3, 4, 5, x)", "__builtin_isinf_sign(x)"]
    for dtype in ["float32", "float64"]:
        yield from in_each_shape(dtype, expressions)
        masks = [f"-__builtin_convertvector({test}, V)" for test in tests[:6]]
        masks += ["-__builtin_convertvector(~(x >= y) & ~((x < y) | (x > y)), V)", PICK_LANE]
        for lanes, expression in itertools.product([2, 4, 16], masks):
            yield Kernel(dtype, VECTOR.format(expression, lanes))


def rotations() -> Iterator[Kernel]:
    for bits in WIDTHS:
        mask = bits - 1
        expressions = [
            f"x << (y & {mask}) | x >> (-y & {mask})",
            f"x >> (y & {mask}) | x << (-y & {mask})",
            f"x << y % {bits} | x >> ({bits} - y % {bits}) % {bits}",
            f"(x << (y & {mask}) | x >> (-y & {mask})) + (x << (y & {mask})) * 3",
            f"y & {mask} ? x << (y & {mask}) | (T)~y >> ({bits} - (y & {mask})) : x",
            f"y & {mask} ? x >> (y & {mask}) | (T)~y << ({bits} - (y & {mask})) : x",
            f"x << (y & {mask}) | (T)(x * 7) >> 1 >> (~y & {mask})",
            f"x >> (y & {mask}) | (T)(x * 7) << 1 << (~y & {mask})",
            f"__builtin_rotateleft{bits}(x, y)",
            f"__builtin_rotateright{bits}(x, y)",
        ]
        for count in {1, 7, 8, 16, 24, 32, 33, 40, 48, 56, mask} & set(range(bits)):
            expressions += [f"x << {count} | {low} >> {bits - count}" for low in "xy"]
        yield from in_each_shape(f"uint{bits}", expressions)
    for bits in [24, 48, 128]:
        wide = f"typedef unsigned _BitInt({bits}) W; W w = (W)x * y * x, n = y % {bits};"
        turned = f"({{ {wide} w = w << n | w >> ({bits} - n) % {bits}; w ^ w >> {bits // 2}; }})"
        yield Kernel("uint64", SHAPES["scalar"].format(turned))


def integers() -> Iterator[Kernel]:
    for bits, sign in itertools.product(WIDTHS[:3], ["", "u"]):
        dtype, mask = f"{sign}int{bits}", bits - 1
        both = ["x + y", "x - y", "x * y", "x * 5", "-x", "x >> 3", "x << 3", "x / 7", "x % 10"]
        both += [f"x >> (y & {mask})", f"x << (y & {mask})", "x / (y & 62 | 1)"]
        both += [f"x {test} y" for test in ["<", "<=", ">", ">=", "==", "!="]]
        both += ["(x < y) & (x > 3)", "(x == y) | (y < 9)", "(x < y) ^ (x > 3)"]
        scalars = ["x < y ? x : y", "x > y ? x - y : y - x", "x < 0 ? -x : x", "x > y ? 3 : y"]
        scalars += [f"(int64_t)x * (int32_t)y >> {bits}", "((int64_t)x + y + 1) >> 1"]
        scalars += ["({ float f = x * 3.5f; f > 100 ? y : f < 0 ? (T)1 : (T)f; })"]
        scalars += ["({ double f = x * 3.5; T z = y; if (f >= 0 && f < 99) z = f; z; })"]
        scalars += ["(T)(x * y) >> 2", "(T)(x * 7) >> 1"]
        scalars += ["__builtin_popcount(x)", "(int)((x >> 1) * 0.5f)", "(T)((x >> 1) * 0.5f)"]
        scalars += [f"({{ T z; __builtin_{op}_overflow(x, y, &z) ? 1 : z; }})" for op in OPERATIONS]
        yield from in_each_shape(dtype, both + scalars)
        vectors = [f"__builtin_elementwise_{name}(x, y)" for name in ["min", "max"]]
        vectors += [PICK_LANE, "({ x[y[0] & LANES - 1] = y[1]; x; })"]
        vectors += [f"({{ x[0] = __builtin_reduce_{name}(y); x; }})" for name in ["max", "xor"]]
        floats = "typedef float F __attribute__((vector_size(4 * LANES)))"
        halved = "__builtin_convertvector(__builtin_convertvector(x, F) * 0.5f, V)"
        # The lanes that are out of range are not used.
        tripled = halved.replace("0.5f", "3.5f")
        chosen = (
            f"V z = {tripled}; for (int j = 0; j < LANES; j++) y[j] = x[j] + 0u < 30 ? z[j] : 1"
        )
        vectors += [f"({{ {floats}; {halved}; }})", f"({{ {floats}; {chosen}; y; }})"]
        for lanes, expression in itertools.product([2, 4, 8, 16, 1024 // bits], both + vectors):
            yield Kernel(dtype, VECTOR.format(expression, lanes))


def operands(dtype: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of some edge cases, and then random numbers."""
    random = np.random.default_rng(seed)
    if dtype.startswith("float"):
        edges = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 2.5, 1e-40], dtype)
        a, b = random.normal(size=(2, COUNT)).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        edges = np.array([0, 1, limits.bits, limits.bits + 4, 100, limits.min, limits.max], dtype)
        a, b = random.integers(limits.min, limits.max, (2, COUNT), dtype, endpoint=True)
    a[: edges.size**2], b[: edges.size**2] = (
        np.repeat(edges, edges.size),
        np.tile(edges, edges.size),
    )
    return a, b
