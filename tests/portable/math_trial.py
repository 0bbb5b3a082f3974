"""Runs math built-ins on seeded inputs, and measures their errors."""

import inspect
from pathlib import Path

import numpy as np
from math_table import PI, WIDE

import tgrt

KERNEL = (Path(__file__).parent / "kernels/math.cl").read_text()
REALS = {"float": np.float32, "double": np.float64}
BITS = {"half": "ushort", "float": "uint", "double": "ulong"}
GROUP = 16
# An input count that gives whole groups at every vector width.
BLOCK = GROUP * 3 * 16


def edges(real):
    info = np.finfo(real)
    ends = [info.smallest_subnormal, 3 * info.smallest_subnormal, info.tiny, info.max, np.inf]
    last_fraction = 2.0**info.nmant - 0.5
    near = [0.5 - info.epsneg / 2, 1 - info.epsneg, 1 + info.eps, last_fraction, 2 / info.eps - 1]
    sizes = np.array([0, 0.5, 1, 1.5, 2, 2.5, 3, 10, *ends, *near], real)
    return np.concatenate([sizes, -sizes, [real(np.nan)]])


@np.errstate(over="ignore")
def spread(random, real, count):
    """Returns equally many numbers from each range in which some function is hard to compute."""
    info, uniform = np.finfo(real), lambda low, high: random.uniform(low, high, count)
    least, most = info.minexp - info.nmant, info.maxexp
    # The number of this type that is closest to a multiple of π/2.
    closest = 16367173 * 2.0**72 if real is np.float32 else 6381956970095103 * 2.0**797
    kinds = [
        2 ** uniform(least, most),
        2 ** uniform(-30, 64),
        uniform(0, 1),
        uniform(0, 4),
        uniform(0, 40),
        uniform(0, -least + 2),
        np.log(2) * np.where(uniform(0, 1) < 0.5, most + uniform(-2, 2), uniform(-30, 2) - least),
        1 + uniform(-1, 1) * 2 ** uniform(-info.nmant, 0),
        np.rint(uniform(0, 800)) / 4,
        np.append(np.rint(2 ** uniform(0, 24))[1:] * PI / 2, closest),
    ]
    sizes = np.concatenate(kinds).astype(real)
    return random.permutation(sizes * random.choice(np.array([-1, 1, 1], real), len(sizes)))


class Trial:
    """Inputs of one type: every pair of edges, and then `share` random numbers of each kind."""

    def __init__(self, name, share, seed=0):
        self.name, self.real, self.known = name, REALS.get(name, np.float16), {}
        real, random = self.real, np.random.default_rng(seed)
        x, y, z = (spread(random, real, share) for _ in range(3))
        n = np.rint(random.uniform(-1, 1, len(x)) * 2 ** random.uniform(0, 12, len(x)))
        with np.errstate(all="ignore"):
            # Powers that reach the ends of the range, and sums that cancel.
            y[::4] = (random.uniform(-1, 1, len(x)) * np.finfo(real).maxexp / np.log2(abs(x)))[::4]
            z[::4] = (-x * y)[::4]
        edge_x, edge_y = (grid.ravel() for grid in np.meshgrid(edges(real), edges(real)))
        edge_n = np.resize([0, 1, -1, 2, -2, 3, -3, 2**31 - 1, -(2**31)], len(edge_x))
        parts = [edge_x, x], [edge_y, y], [random.permutation(edge_x), z], [edge_n, n]
        self.count = -(-(len(edge_x) + len(x)) // BLOCK) * BLOCK
        x, y, z, n = (np.resize(np.concatenate(part), self.count) for part in parts)
        self.inputs = {"x": x, "y": y, "z": z, "n": n.astype(np.int32)}

    def source(self, functions, lanes=1):
        calls = " ".join(f"CALL({row}, {f.call})" for row, f in enumerate(functions))
        macros = {"TYPE": self.name, "BITS": BITS[self.name], "LANES": lanes, "CALLS": calls}
        return "".join(f"#define {name} {value}\n" for name, value in macros.items()) + KERNEL

    def run(self, device, functions, lanes=1, target=None, flags=()):
        """The first and second results of each function."""
        source = self.source(functions, lanes)
        [binary] = tgrt.compile_binaries([source], target or device, language="opencl", flags=flags)
        out = device.array(np.zeros((len(functions), 3, self.count), self.real), copy=True)
        inputs = [device.array(values, copy=True) for values in self.inputs.values()]
        grid = tgrt.Grid(self.count // lanes // GROUP, GROUP)
        device.kernel(binary, "apply")(out, *inputs, grid=grid)
        rows = zip(functions, out.numpy().copy(), strict=True)
        return [(first, k if "&k" in f.call else r) for f, (first, r, k) in rows]

    def expected(self, reference):
        if reference not in self.known:
            names = inspect.signature(reference).parameters
            with np.errstate(all="ignore"):
                given = {
                    n: self.real if n == "real" else self.inputs[n].astype(WIDE) for n in names
                }
                self.known[reference] = reference(**given).astype(WIDE)
        return self.known[reference]

    def errors(self, function, got, wanted, exact_zeros=True):
        """Returns the errors in ULPs. A wrong NaN, infinity or zero counts as infinite."""
        info = np.finfo(self.real)
        with np.errstate(all="ignore"):
            wanted, rounded = wanted.astype(WIDE), wanted.astype(self.real)
            size = np.clip(abs(wanted), 1 if "lgamma" in function.call else info.tiny, info.max)
            unit = np.ldexp(WIDE(1), np.frexp(size)[1] - 1 - info.nmant)
            errors = np.nan_to_num(abs(got - wanted) / unit, nan=np.inf)
        if function.ulps == 0:
            errors = np.where(got == rounded, 0, np.inf)
        errors[(got == rounded) & np.isinf(got)] = 0
        # These may choose either of two zeros.
        if exact_zeros and function.name not in ("fmin", "fmax", "minmag", "maxmag"):
            is_unlike = (got != 0) | (np.signbit(got) != np.signbit(wanted))
            errors[(wanted == 0) & is_unlike] = np.inf
        errors[np.isnan(got) & np.isnan(wanted)] = 0
        return errors

    def worst(self, functions, results):
        """For each result of each function: the function, its largest error, and where that is."""
        for function, pair in zip(functions, results, strict=True):
            for got, reference in zip(pair, (function.reference, function.second), strict=True):
                if reference:
                    wanted = self.expected(reference)
                    errors = self.errors(function, got, wanted)
                    at = errors.argmax()
                    given = {name: values[at].item() for name, values in self.inputs.items()}
                    yield function, errors[at], f"{got[at]} for {wanted[at]} at {given}"

    def check(self, device, functions, **how):
        found = self.worst(functions, self.run(device, functions, **how))
        faults = [f"{f.call}: {error:.2f} ulp, {at}" for f, error, at in found if error > f.ulps]
        assert not faults, "\n".join(faults)
