"""Completes the kernels for matrix products, convolutions and pooling, and packs their weights."""

from __future__ import annotations

import numpy as np

from ._kernel import Kernel, Launch, split_index
from ._lengths import Length, bounds, divide_up, largest, minimum, product
from ._memory import CHANNELS_LAST, View, weight
from ._nodes import FLOAT, Array, Constant, Convolution, MatMul, Pool, Window
from ._row_kernels import launch_rows

_STRIP = 16  # as in strips.h
# Blocks hold whole tiles of strips.h, or whole halves of the largest.
_ROW_MULTIPLE = 6
_RUN_PARAMETERS = "Index batch, Index row, Index run"
# The transformation of a 3x3 filter that matches winograd.h.
_WINOGRAD = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def _padded(matrices: Array, multiple: int) -> Array:
    """Pads the last axis with zeros."""
    extra = -matrices.shape[-1] % multiple
    return np.pad(matrices, [(0, 0)] * (matrices.ndim - 1) + [(0, extra)]) if extra else matrices


def _strips(matrices: Array) -> View:
    """Packs matrices whose last two axes are (depth, column)."""
    padded = _padded(matrices, 2 * _STRIP)
    split = padded.reshape(*padded.shape[:-1], padded.shape[-1] // _STRIP, _STRIP)
    return weight(np.ascontiguousarray(np.swapaxes(split, -2, -3), FLOAT))


def _even_blocks(count: Length, most: int, multiple: int) -> tuple[Length, Length]:
    """Returns the size and the number of blocks that cover `count` about evenly."""
    if bounds(count)[0] == 0:
        return most, divide_up(count, most)
    fewest = divide_up(count, most)
    # An odd number would leave one of two threads idle at the end.
    blocks = minimum(divide_up(fewest, 2) * 2, 2 * fewest - 1)
    size = divide_up(divide_up(count, blocks), multiple) * multiple
    return size, divide_up(count, size)


def _launch_product(
    kernel: Kernel, out: View, batches: Length, rows: Length, columns: Length, depth: Length
) -> Launch:
    """A block's rows of input should stay in the L2 cache, and its work outweigh claiming it."""
    most_rows = 96 if largest(depth) <= 1024 else 60
    block_columns = 128 if largest(depth) <= 128 else 64
    fewest_blocks = bounds(batches * divide_up(rows, most_rows) * divide_up(columns, block_columns))
    if fewest_blocks[0] < 16:
        block_columns //= 2
    block_rows, row_blocks = _even_blocks(rows, most_rows, _ROW_MULTIPLE)
    kernel.define(ROWS=rows, COLUMNS=columns, BLOCK_ROWS=most_rows, BLOCK_COLUMNS=block_columns)
    kernel.define(NARROW=int(largest(columns) <= 8))
    kernel.include("product.h")
    groups = [divide_up(columns, block_columns), row_blocks, batches]
    return kernel.launch(out.storage, [block_rows], groups)


def launch_matmul(kernel: Kernel, node: MatMul, a: View, b: View, out: View) -> Launch:
    """The rows of `a` are dense. With constant weights, all its leading axes are one batch."""
    depth, axes, matrix = a.shape[-1], list(range(node.ndim - 1)), node.sources[1]
    if isinstance(matrix, Constant) and matrix.ndim == 2:
        kernel.define(WEIGHTS=kernel.pointer(_strips(matrix.array).storage))
        batch_axes, row_axes = list[int](), axes
    else:
        batch_axes, row_axes = axes[:-1], axes[-1:]
        at = kernel.element(b, [*split_index("batch", node.shape, batch_axes).values(), "k", "n"])
        kernel.function("float", "weight_at", "Index batch, Index k, Index n", f"return {at};")
        kernel.define(MAX_DEPTH=max(largest(depth), 1))
    index = split_index("batch", node.shape, batch_axes) | split_index("row", node.shape, row_axes)
    start = kernel.element(a, [*index.values(), "0"])
    kernel.function("const float *", "input_run", _RUN_PARAMETERS, f"return &{start};")
    batches, rows = (product(node.shape[axis] for axis in each) for each in (batch_axes, row_axes))
    kernel.define(RUNS=1, RUN_LENGTH=depth, GROUPS=1, BLOCK_GROUPS=1)
    return _launch_product(kernel, out, batches, rows, node.shape[-1], depth)


def _write_input_pixel(kernel: Kernel, image: View, window: Window, run: int, fill: str) -> None:
    """A pixel outside the image is `run` elements of `fill`."""
    kernel.declare(f"static const float padding[{run}] = {{[0 ... {run - 1}] = {fill}}};")
    inside = f"y >= 0 && y < {image.shape[2]} && x >= 0 && x < {image.shape[3]}"
    kernel.function(
        "const float *",
        "input_pixel",
        "Index image, Index y, Index x",
        f"y -= {window.padding[0]}, x -= {window.padding[1]};",
        f"return {inside} ? &{kernel.element(image, ['image', '0', 'y', 'x'])} : padding;",
    )


def _write_input_run(kernel: Kernel, window: Window, out: View, across: int) -> None:
    """Runs are numbered along rows of `across` taps."""
    image, y, x = split_index("row", out.shape, [0, 2, 3]).values()
    y = f"({y}) * {window.strides[0]} + run / {across} * {window.dilations[0]}"
    x = f"({x}) * {window.strides[1]} + run % {across} * {window.dilations[1]}"
    result = f"return input_pixel(ARGUMENTS, {image}, {y}, {x}) ;"
    kernel.function("const float *", "input_run", _RUN_PARAMETERS, result)


def _launch_window(kernel: Kernel, window: Window, image: View, out: View, mode: int) -> Launch:
    taps = window.size[0] * window.size[1]
    _write_input_pixel(kernel, image, window, largest(image.shape[1]), "0" if mode else "-INFINITE")
    _write_input_run(kernel, window, out, window.size[1])
    kernel.define(TAPS=taps, WINDOW=mode)
    kernel.include("window.h")
    return launch_rows(kernel, out, CHANNELS_LAST, cost=divide_up(taps, 2))


def launch_pool(kernel: Kernel, node: Pool, image: View, out: View) -> Launch:
    return _launch_window(kernel, node.window, image, out, int(node.op == "sum"))


def _suits_winograd(node: Convolution) -> bool:
    """The transformed weights are four times as large, which pays only if many squares use them."""
    outputs, channels, *size = node.weights.shape
    steps = [*node.window.strides, *node.window.dilations, node.groups]
    pixels = largest(node.shape[2] * node.shape[3])
    is_dense_3x3 = size == [3, 3] and set(steps) == {1} and channels % 16 == 0
    return is_dense_3x3 and 32 <= channels <= 512 and outputs >= 32 and pixels >= 2 * channels


def _launch_winograd(kernel: Kernel, node: Convolution, image: View, out: View) -> Launch:
    outputs, channels = node.weights.shape[:2]
    images, _, height, breadth = node.shape
    block_columns = min(128, divide_up(outputs, 32) * 32, key=largest)
    filters = np.einsum("ay,ncyx,bx->abcn", _WINOGRAD, node.weights, _WINOGRAD, optimize=True)
    blocks = _padded(filters, largest(block_columns)).reshape(
        36, channels, -1, largest(block_columns)
    )
    weights = _strips(blocks.transpose(2, 0, 1, 3))
    squares = images * divide_up(height, 4) * divide_up(breadth, 4)
    size, count = _even_blocks(squares, 18, 1)
    _write_input_pixel(kernel, image, node.window, channels, "0")
    kernel.define(WEIGHTS=kernel.pointer(weights.storage), CHANNELS=channels, COLUMNS=outputs)
    kernel.define(IMAGES=images, HEIGHT=height, BREADTH=breadth)
    kernel.define(BLOCK_SQUARES=18, BLOCK_COLUMNS=block_columns, NARROW=0)
    kernel.include("winograd.h")
    return kernel.launch(out.storage, [size], [divide_up(outputs, block_columns), count])


def launch_convolution(kernel: Kernel, node: Convolution, image: View, out: View) -> Launch:
    """The image's channels are dense."""
    window, groups = node.window, node.groups
    outputs, channels, down, across = node.weights.shape
    if channels == 1 and outputs == groups:
        taps = _padded(node.weights.reshape(outputs, -1).T, 16)
        kernel.define(WEIGHTS=kernel.pointer(weight(taps).storage), WEIGHT_STRIDE=taps.shape[1])
        return _launch_window(kernel, window, image, out, 2)
    if _suits_winograd(node):
        return _launch_winograd(kernel, node, image, out)

    # Where no tap leaves the image sideways, neighbouring taps are one run of memory.
    last_tap = (node.shape[3] - 1) * window.strides[1] + across - 1
    stays_inside = window.padding[1] == 0 and bounds(image.shape[3] - last_tap)[0] > 0
    is_run = (
        groups == 1 and stays_inside and window.dilations[1] == 1 and image.strides[3] == channels
    )
    runs_across, run_length = (1, across * channels) if is_run else (across, channels)
    _write_input_pixel(kernel, image, window, run_length * groups, "0")
    _write_input_run(kernel, window, out, runs_across)
    matrices = node.weights.reshape(groups, -1, channels, down, across).transpose(0, 3, 4, 2, 1)
    weights = _strips(matrices.reshape(groups, -1, outputs // groups))
    kernel.define(WEIGHTS=kernel.pointer(weights.storage), RUNS=down * runs_across)
    block_groups = min(groups, 64 * groups // outputs) if outputs <= 32 * groups else 1
    kernel.define(RUN_LENGTH=run_length, GROUPS=groups, BLOCK_GROUPS=block_groups)
    pixels = product(node.shape[axis] for axis in (0, 2, 3))
    batches, depth = divide_up(groups, block_groups), down * across * channels
    return _launch_product(kernel, out, batches, pixels, outputs // groups, depth)
