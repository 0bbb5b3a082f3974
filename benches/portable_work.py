"""The OpenCL C benchmarks: each kernel's inputs and grid, and its result according to NumPy."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from portable_launch import Image, Launch, Local

KERNELS = Path(__file__).parent / "kernels/portable"
N = 1 << 20
Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Work:
    """A launch and its result. Rounding may change a fraction `outliers` of it by any amount."""

    launch: Launch
    expected: Array
    tolerance: float = 0
    outliers: float = 0

    def check(self, who: str, output: bytes) -> None:
        got, expected = np.frombuffer(output, self.expected.dtype), self.expected.ravel()
        rtol = 1e-4 if got.dtype.kind == "f" else 0
        wrong = np.flatnonzero(~np.isclose(got, expected, rtol, self.tolerance))
        if len(wrong) > self.outliers * len(got):
            raise RuntimeError(
                f"{who} has {len(wrong)} of {len(got)} results wrong: "
                f"number {wrong[0]} is {got[wrong[0]]}, not {expected[wrong[0]]}"
            )


def work(
    entry: str,
    expected: Array,
    inputs: Sequence[Any],
    items: tuple[int, ...],
    local: tuple[int, ...] = (),
    options: tuple[str, ...] = (),
    file: str = "",
    **accuracy: float,
) -> Work:
    """The kernel takes a zeroed output, and then `inputs`."""
    expected = expected.astype({"f8": "f4", "i8": "i4"}.get(expected.dtype.str[1:], expected.dtype))
    values = [np.zeros_like(expected), *inputs]
    arguments = [value.tobytes() if isinstance(value, np.ndarray) else value for value in values]
    source = (KERNELS / f"{file or entry}.cl").read_text()
    return Work(Launch(source, entry, arguments, items, local, options), expected, **accuracy)


def floats(*shape: int) -> Array:
    return np.random.default_rng(shape).random(shape, np.float32)


def integers(limit: int, dtype: str, *shape: int) -> Array:
    return np.random.default_rng(shape).integers(0, limit, shape).astype(dtype)


def windows(image: Array, radius: int, mode: Any = "edge") -> Array:
    """Adds two last axes, which hold each pixel's neighbours."""
    padded = np.pad(image, [(radius, radius)] * 2 + [(0, 0)] * (image.ndim - 2), mode)
    return sliding_window_view(padded, (2 * radius + 1,) * 2, (0, 1))


def axpy(n: int = 4 * N) -> Work:
    x, y = floats(2, n)
    return work("axpy", 1.5 * x + y, [x, y, n], (n,))


def stencil(n: int = 2000) -> Work:
    old = floats(n, n)
    new, around = old.copy(), old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]
    new[1:-1, 1:-1] += 0.2 * (around - 4 * old[1:-1, 1:-1])
    return work("stencil", new, [old, n, n], (n, n), (16, 16), tolerance=1e-6)


def transpose(entry: str, n: int = 1024) -> Work:
    x = floats(n, n)
    return work(entry, x.T, [x, n], (n, n), (16, 16), file="transpose")


def product(entry: str, n: int, sizes: int, block: int, group: int) -> Work:
    a, b = floats(2, n, n)
    expected = np.einsum("ik,kj", a, b)
    return work(entry, expected, [a, b, *[n] * sizes], (n // block,) * 2, (group, group))


def gelu() -> Work:
    x = 8 * (inputs := floats(N)) - 4
    expected = 0.5 * x * (1 + np.tanh(0.79788456 * (x + 0.044715 * x * x * x)))
    return work("gelu", expected, [inputs], (N,), (256,), tolerance=1e-5)


def black_scholes(*options: str) -> Work:
    def cdf(x: Array) -> Array:
        points = np.linspace(-8, 8, 1 << 14)
        return np.interp(x, points, [math.erfc(-point / 2**0.5) / 2 for point in points])

    prices, ages = floats(2, N)
    price, years = prices + 0.5, ages + 0.25
    spread = 0.3 * np.sqrt(years)
    d = (np.log(price) + 0.03 * years) / spread + 0.5 * spread
    expected = price * cdf(d) - np.exp(-0.03 * years) * cdf(d - spread)
    tolerance = 1e-3 if options else 1e-5
    return work(
        "black_scholes", expected, [prices, ages], (N,), (256,), options, tolerance=tolerance
    )


def gravity(entry: str, group: int, *tile: Local, n: int = 2048) -> Work:
    bodies, pull = floats(n, 4), np.zeros((n, 4))
    offsets = np.stack([axis - axis[:, None] for axis in bodies.T[:3]])
    pull[:, :3] = (offsets * (bodies[:, 3] * ((offsets**2).sum(0) + 0.01) ** -1.5)).mean(2).T
    return work(entry, pull, [bodies, n, *tile], (n,), (group,), file="gravity", tolerance=1e-5)


def convolution(n: int = 1024, radius: int = 3) -> Work:
    image, weights = floats(n, n), floats(2 * radius + 1, 2 * radius + 1)
    expected = np.einsum("yxij,ij", windows(image, radius), weights).T
    return work("convolution", expected, [image, weights, n, n, radius], (n, n), (16, 16))


def mandelbrot(n: int = 512, limit: int = 256) -> Work:
    axis = np.arange(n, dtype="f4") * (3 / n)
    c = ((axis - 2) + 1j * (axis[:, None] - 1.5)).ravel()
    z, left, steps = np.zeros_like(c), np.arange(n * n), np.zeros(n * n, int)
    for _ in range(limit):
        steps[left] += 1
        z = z * z + c[left]
        z, left = z[abs(z) <= 2], left[abs(z) <= 2]
    return work("mandelbrot", steps, [n, limit], (n, n), (16, 16), outliers=0.005)


def reduce() -> Work:
    x = floats(N // 256, 256)
    return work("reduce", x.sum(1), [x, N], (N,), (256,))


def scan() -> Work:
    x = floats(N // 256, 256)
    return work("scan", x.cumsum(1), [np.zeros(len(x), "f4"), x, N], (N,), (256,))


def histogram() -> Work:
    data = integers(256, "u1", N)
    return work("histogram", np.bincount(data), [data, N], (64 * 256,), (256,))


def sparse_product(rows: int = 1 << 16) -> Work:
    starts = np.append(0, (1 + integers(31, "i4", rows)).cumsum()).astype("i4")
    columns, values, x = integers(rows, "i4", starts[-1]), floats(starts[-1]), floats(rows)
    expected = np.add.reduceat(values * x[columns], starts[:-1])
    return work("sparse_product", expected, [starts, columns, values, x, rows], (rows,), (128,))


def sha256(n: int = 1 << 15) -> Work:
    messages = integers(1 << 32, "u4", n, 13)
    digests = b"".join(hashlib.sha256(row.tobytes()).digest() for row in messages.astype(">u4"))
    return work("sha256", np.frombuffer(digests, ">u4").astype("u4"), [messages, n], (n,), (64,))


def bitonic_sort() -> Work:
    keys = integers(1 << 32, "u4", 256, 512)
    return work("bitonic_sort", np.sort(keys), [keys, Local(4 * 512)], (keys.size // 2,), (256,))


def median(n: int = 512) -> Work:
    image = integers(256, "u1", n, n, 4)
    expected = np.sort(windows(image, 1).reshape(n, n, 4, 9))[..., 4]
    return work("median", expected, [image, n, n], (n, n))


def bilateral(n: int = 256) -> Work:
    image, squares = integers(256, "u1", n, n, 4), np.arange(-2, 3) ** 2
    near = windows(image.astype("f4"), 2, "constant")
    changes = ((near - image[..., None, None]) ** 2).sum(2, keepdims=True)
    weights = np.exp(-0.125 * (squares + squares[:, None]) - 1e-4 * changes)
    weights *= windows(np.ones((n, n, 1)), 2, "constant")
    expected = ((near * weights).sum((3, 4)) / weights.sum((3, 4))).round().astype("u1")
    return work("bilateral", expected, [image, n, n, 2, 0.125, 1e-4], (n, n), (8, 8), tolerance=1)


def resize(old: int = 400, n: int = 512) -> Work:
    image = integers(256, "u1", old, old, 4)
    expected = image / 255
    at = np.clip((np.arange(n) + 0.5) * old / n - 0.5, 0, old - 1)
    low, part = at.astype(int), at[:, None, None] % 1
    for _ in range(2):
        expected = (1 - part) * expected[low] + part * expected[np.minimum(low + 1, old - 1)]
        expected = expected.swapaxes(0, 1)
    inputs = [Image(old, old, image.tobytes()), n, n]
    return work("resize", expected, inputs, (n, n), (16, 16), tolerance=1e-3)


def quantised_product(rows: int = 2048, columns: int = 4096) -> Work:
    scales, x = floats(rows, columns // 32, 1).astype("f2"), floats(columns)
    nibbles = integers(256, "u1", rows, columns // 32, 16)
    weights = (np.dstack([nibbles & 15, nibbles >> 4]).astype("f4") - 8) * scales
    expected = (weights.reshape(rows, columns) * x).sum(1)
    inputs = [np.dstack([scales.view("u1"), nibbles]), x, columns]
    return work("quantised_product", expected, inputs, (rows * 64,), (64,), tolerance=1e-2)


def row_products(rows: int = 4096, width: int = 1024) -> Work:
    matrix, x = floats(rows, width), floats(width)
    grid = (rows * 64,), (64,)
    return work("row_products", (matrix * x).sum(1), [matrix, x, width], *grid, ("-cl-std=CL3.0",))


def softmax(rows: int = 1024, width: int = 1000) -> Work:
    x = 10 * floats(rows, width)
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    return work("softmax", expected, [x, width, Local(4 * 128)], (rows * 128,), (128,))


def layer_norm(rows: int = 2048, width: int = 1024) -> Work:
    x, gain = floats(rows, width), floats(width)
    expected = (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * gain
    inputs = [x, gain, width // 4, Local(8 * 64)]
    return work("layer_norm", expected, inputs, (rows * 64,), (64,), tolerance=1e-5)


def k_means(n: int = 50_000, clusters: int = 16, features: int = 12) -> Work:
    points, centres = floats(n, features), floats(clusters, features)
    expected = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
    inputs = [points, centres, n, clusters, features]
    return work("k_means", expected, inputs, (-(-n // 256) * 256,), (256,), outliers=1e-4)


def ray_cast(n: int = 384, count: int = 32) -> Work:
    spheres = (floats(count, 5) * [4, 4, 2, 0.4, 1] + [-2, -2, 4, 0.2, 0]).astype("f4")
    centres, radii = spheres[:, :3], spheres[:, 3]
    y, x = np.indices((n, n)).reshape(2, -1) - n // 2
    rays = np.stack([x, y, np.full_like(x, n)], 1) / np.sqrt(x * x + y * y + n * n)[:, None]
    along = np.einsum("ik,jk", rays, centres)
    inside = along**2 - (centres**2).sum(1) + radii**2
    half_chords = np.sqrt(inside.clip(0))
    nearest = np.where(inside < 0, np.inf, along - half_chords).argmin(1)
    expected = (half_chords * (spheres[:, 4] / radii))[np.arange(n * n), nearest]
    accuracy: dict[str, Any] = {"tolerance": 1e-3, "outliers": 1e-3}
    return work("ray_cast", expected, [spheres, count, n], (n, n), (8, 8), **accuracy)


def binary_search(n: int = 1 << 17, size: int = 50_000) -> Work:
    table = (1 + integers(3, "u4", size)).cumsum().astype("u4")
    keys = integers(table[-1], "u4", n)
    at = table.searchsorted(keys)
    return work("binary_search", np.where(table[at] == keys, at, -1), [table, keys, size], (n,))


def monte_carlo(n: int = 1 << 14, points: int = 256) -> Work:
    seeds = integers(1 << 32, "u4", n) | 1
    state, drawn = seeds.copy(), []
    for _ in range(2 * points):
        state ^= state << 13
        state ^= state >> 17
        state ^= state << 5
        drawn.append(((state >> 8).astype("f4") / 2**24) ** 2)
    inside = (np.add(drawn[::2], drawn[1::2]) < 1).sum(0)
    return work("monte_carlo", inside, [seeds, points], (n,), (64,), outliers=1e-3)


# For each name, the row's title and a function that makes the work.
WORK: dict[str, tuple[str, Callable[[], Work]]] = {
    "axpy": ("axpy", axpy),
    "stencil": ("stencil", stencil),
    "transpose": ("plain transpose", partial(transpose, "transpose")),
    "tiled_transpose": ("tiled transpose", partial(transpose, "tiled_transpose")),
    "gelu": ("GELU", gelu),
    "black_scholes": ("Black-Scholes", black_scholes),
    "fast_black_scholes": (
        "Black-Scholes, fast math",
        partial(black_scholes, "-cl-fast-relaxed-math"),
    ),
    "gravity": ("n-body", partial(gravity, "gravity", 64)),
    "tiled_gravity": ("tiled n-body", partial(gravity, "tiled_gravity", 256, Local(16 * 256))),
    "convolution": ("convolution", convolution),
    "mandelbrot": ("Mandelbrot", mandelbrot),
    "product": ("plain matrix product", partial(product, "product", 256, 1, 1, 16)),
    "tiled_product": ("tiled matrix product", partial(product, "tiled_product", 320, 3, 1, 16)),
    "blocked_product": (
        "register-blocked product",
        partial(product, "blocked_product", 384, 1, 4, 8),
    ),
    "sparse_product": ("sparse matrix-vector", sparse_product),
    "quantised_product": ("4-bit matrix-vector", quantised_product),
    "row_products": ("sub-group reduction", row_products),
    "reduce": ("reduction", reduce),
    "scan": ("scan", scan),
    "histogram": ("histogram", histogram),
    "softmax": ("softmax", softmax),
    "layer_norm": ("layer norm", layer_norm),
    "sha256": ("SHA-256", sha256),
    "bitonic_sort": ("bitonic sort", bitonic_sort),
    "binary_search": ("binary search", binary_search),
    "median": ("median filter", median),
    "bilateral": ("bilateral filter", bilateral),
    "resize": ("image resize by sampler", resize),
    "k_means": ("k-means assignment", k_means),
    "ray_cast": ("ray casting", ray_cast),
    "monte_carlo": ("Monte Carlo", monte_carlo),
}


def by_hand(launch: Launch) -> Launch | None:
    """Returns the same launch in hand-vectorised C, if there is one."""
    per_group = {"gravity": 64, "convolution": 16, "mandelbrot": 16}.get(launch.entry)
    if per_group is None:
        return None
    source, groups = (KERNELS.parent / "by_hand.c").read_text(), launch.items[-1] // per_group
    return replace(launch, source=source, items=(groups,), local=(), language="c")
