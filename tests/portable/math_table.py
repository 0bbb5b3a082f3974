"""Each math built-in: its bound from section 7.4 of the OpenCL 1.2 specification, and a reference.

The references are the C library's `long double` functions, with the special cases of section 7.5.
"""

import ctypes
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

WIDE = np.longdouble
PI = 4 * np.arctan(WIDE(1))


class Wide(ctypes.c_longdouble):
    """ctypes would round the base class to a Python float."""


def libm(name):
    function = ctypes.CDLL("libm.so.6")[name + "l"]
    function.restype = Wide

    def apply(*arrays):
        rows = zip(*([Wide.from_buffer_copy(v.tobytes()) for v in a] for a in arrays), strict=True)
        return np.frombuffer(b"".join(bytes(function(*row)) for row in rows), WIDE)

    return apply


def fma(x, y, z, real):
    if real is np.float16:
        return real(np.float64(x * y + z))
    kind = np.ctypeslib.as_ctypes_type(real)
    function = ctypes.CDLL("libm.so.6")["fmaf" if real is np.float32 else "fma"]
    function.restype, function.argtypes = kind, [kind] * 3
    return np.array([function(*map(float, row)) for row in zip(x, y, z, strict=True)])


def sinpi(x):
    whole = np.rint(x)
    size = np.sin(PI * (x - whole))
    return np.where(x == whole, x * 0, np.where(whole % 2, -size, size))


def cospi(x):
    return sinpi(0.5 - abs(abs(x) - 2 * np.rint(abs(x) / 2))) + 0


def powr(x, y):
    undefined = (x < 0) | np.isnan(y * np.log(x))
    return np.where(undefined, np.nan, abs(x) ** y)


def rootn(x, n):
    size = abs(x) ** (1 / n)
    # 1 / n is rounded, which a large logarithm magnifies. One Newton step corrects that.
    better = size * (abs(x) / size**n) ** (1 / n)
    size = np.where(np.isfinite(better), better, size)
    return np.where(n % 2, np.copysign(size, x), np.where((n == 0) | (x < 0), np.nan, size))


def fract(x, real):
    rest = np.minimum(real(x) - real(np.floor(x)), np.nextafter(real(1), real(0)))
    return np.where((x == 0) | np.isinf(x), np.copysign(0, x), rest)


def nextafter(x, y, real):
    return np.where(x == y, y, np.nextafter(real(x), real(y)))


def ilogb(x):
    special = np.where(x == 0, -(2**31), 2**31 - 1)
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, special)


def quotient_bits(x, y):
    """The low seven bits of the quotient that goes with the remainder, and its sign."""
    near = np.where(np.isinf(y), x, np.fmod(x, 128 * y))
    bits = np.fmod(np.rint((near - libm("remainder")(near, y)) / y), 128)
    return np.nan_to_num(bits) + 0


def gamma_sign(x):
    is_pole = (x <= 0) & (x == np.floor(x))
    return np.where(is_pole | np.isnan(x), 0, np.where((x < 0) & (np.floor(x) % 2 == 1), -1, 1))


def by_size(is_better, tie):
    def choose(x, y):
        otherwise = np.where(is_better(abs(y), abs(x)), y, tie(x, y))
        return np.where(is_better(abs(x), abs(y)), x, otherwise)

    return choose


class Function(NamedTuple):
    call: str
    """An expression in reals x, y, z and int n. It may also store a real in r or an int in k."""
    ulps: float
    """0 is for a result that is exact or correctly rounded."""
    reference: Callable
    """Receives the inputs that its parameters are named after. `real` is the NumPy type."""
    second: Callable | None = None

    @property
    def name(self):
        return self.call.partition("(")[0]


def unary(ulps, **references):
    return [
        Function(f"{name}(x)", ulps, (lambda f: lambda x: f(x))(reference))
        for name, reference in references.items()
    ]


def binary(ulps, **references):
    return [
        Function(f"{name}(x, y)", ulps, (lambda f: lambda x, y: f(x, y))(reference))
        for name, reference in references.items()
    ]


FUNCTIONS = [
    *unary(0, fabs=np.fabs, floor=np.floor, ceil=np.ceil, trunc=np.trunc, rint=np.rint),
    *unary(0, round=libm("round"), logb=libm("logb"), ilogb=ilogb),
    *unary(2, cbrt=np.cbrt, rsqrt=lambda x: 1 / np.sqrt(x), log1p=np.log1p),
    *unary(3, exp=np.exp, exp2=np.exp2, exp10=libm("exp10"), expm1=np.expm1),
    *unary(3, log=np.log, log2=np.log2, log10=np.log10),
    *unary(4, sin=np.sin, cos=np.cos, sinpi=sinpi, cospi=cospi, asin=np.arcsin, acos=np.arccos),
    *unary(4, sinh=np.sinh, cosh=np.cosh, asinh=np.arcsinh, acosh=np.arccosh),
    *unary(5, tan=np.tan, tanh=np.tanh, atan=np.arctan, atanh=np.arctanh),
    *unary(5, asinpi=lambda x: np.arcsin(x) / PI, acospi=lambda x: np.arccos(x) / PI),
    *unary(5, atanpi=lambda x: np.arctan(x) / PI),
    *unary(6, tanpi=lambda x: sinpi(x) / cospi(x)),
    # The specification has no bound for lgamma.
    *unary(16, erf=libm("erf"), erfc=libm("erfc"), tgamma=libm("tgamma"), lgamma=libm("lgamma")),
    *binary(0, copysign=np.copysign, fmin=np.fmin, fmax=np.fmax),
    *binary(0, minmag=by_size(np.less, np.fmin), maxmag=by_size(np.greater, np.fmax)),
    *binary(0, fmod=np.fmod, remainder=libm("remainder")),
    *binary(4, hypot=np.hypot),
    *binary(6, atan2=np.arctan2, atan2pi=lambda y, x: np.arctan2(y, x) / PI),
    *binary(16, pow=libm("pow"), powr=powr),
    Function("nextafter(x, y)", 0, nextafter),
    # These work in the type itself, since by way of `long double` they would round twice.
    Function("sqrt(x)", 0, lambda x, real: np.sqrt(real(x))),
    Function("fdim(x, y)", 0, lambda x, y, real: np.where(x <= y, 0, real(x) - real(y))),
    Function("fma(x, y, z)", 0, fma),
    # mad may or may not be fused, so use a product that is exact either way.
    Function("mad(x, (REAL)-1, z)", 0, lambda x, z, real: real(z) - real(x)),
    Function("nan(CODE)", 0, lambda x: x * np.nan),
    Function("ldexp(x, n)", 0, lambda x, n: np.ldexp(x, n.astype(np.int32))),
    Function("pown(x, n)", 16, lambda x, n: libm("pow")(x, n)),
    Function("rootn(x, n)", 16, rootn),
    Function("sincos(x, &r)", 4, lambda x: np.sin(x), lambda x: np.cos(x)),
    Function("modf(x, &r)", 0, lambda x: np.modf(x)[0], lambda x: np.trunc(x)),
    Function("fract(x, &r)", 0, fract, lambda x: np.floor(x)),
    Function("frexp(x, &k)", 0, lambda x: np.frexp(x)[0], lambda x: np.frexp(x)[1]),
    Function("lgamma_r(x, &k)", 16, lambda x: libm("lgamma")(x), gamma_sign),
    Function("remquo(x, y, &k)", 0, lambda x, y: libm("remainder")(x, y), quotient_bits),
]


def named(names):
    by_name = {function.name: function for function in FUNCTIONS}
    return [by_name[name] for name in names.split()]


def renamed(prefix, ulps):
    functions = [
        *named("cos exp exp2 exp10 log log2 log10 powr rsqrt sin sqrt tan"),
        *unary(0, recip=lambda x: 1 / x),
        *binary(0, divide=np.divide),
    ]
    return [each._replace(call=prefix + each.call, ulps=ulps) for each in functions]


REDUCED = renamed("half_", 8192)
# The specification has no bound for these.
NATIVE = renamed("native_", 256)
