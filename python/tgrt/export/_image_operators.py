"""ONNX's convolutions and pooling. A 1-D signal is treated as an image of one row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._call import Call, operator
from ._errors import ExportError
from ._lengths import Length, bounds, divide_up, maximum, minimum
from ._math_operators import mean, reduce
from ._nodes import FLOAT, Array, Convolution, Element, Map, Node, Pool, Value, Window
from ._shape_operators import pad
from ._tensors import along_axis, apply, floats_of, part, reshape, transpose

# With fewer channels, the input is padded first, so that each row of taps is one run of memory.
_FEW_CHANNELS = 16


class _Geometry(NamedTuple):
    window: Window
    after: list[Length]  # the padding after the image
    size: list[Length]  # of the output


def _image_of(call: Call) -> Node:
    image = floats_of(call.value())
    if image.ndim not in (3, 4) or not isinstance(image.shape[1], int):
        raise ExportError("it must have one or two spatial axes, and a fixed number of channels")
    return reshape(image, [*image.shape[:2], *[1] * (4 - image.ndim), *image.shape[2:]])


def _weights_of(call: Call) -> Array:
    weights = call.known(1)
    return weights[:, :, None] if weights.ndim == 3 else weights


def _pair(call: Call, name: str, default: int) -> list[int]:
    return [default, default, *call.get(name, [])][-2:]


def _given_padding(call: Call) -> tuple[list[Length], list[Length]]:
    pads, axes = call.get("pads", []), call.value().ndim - 2
    return [0, 0, *pads[:axes]][-2:], [0, 0, *pads[axes:]][-2:]


def _geometry(call: Call, image: Node, size: list[int]) -> _Geometry:
    strides, dilations = _pair(call, "strides", 1), _pair(call, "dilations", 1)
    (before, after), mode = _given_padding(call), call.get("auto_pad", "NOTSET")
    lengths: list[Length] = []
    for i, (length, stride) in enumerate(zip(image.shape[2:], strides, strict=True)):
        extent = (size[i] - 1) * dilations[i] + 1
        if mode.startswith("SAME"):
            total = maximum(0, (divide_up(length, stride) - 1) * stride + extent - length)
            before[i] = (total + (mode == "SAME_LOWER")) // 2
            after[i] = total - before[i]
        span = length + before[i] + after[i] - extent
        if bounds(span)[0] < 0:
            raise ExportError("its window is larger than its input; raise the range's lower end")
        count = span // stride + 1
        if call.get("ceil_mode") and mode == "NOTSET":
            count = minimum(divide_up(span, stride) + 1, divide_up(length + before[i], stride))
        lengths.append(count)
    return _Geometry(Window(size, strides, dilations, before), after, lengths)


def _finish(call: Call, image: Node, bias: Value | None = None) -> Node:
    if bias is not None:
        image = apply("{0} + {1}", image, along_axis(bias, 1, 4))
    return image if call.value().ndim == 4 else reshape(image, [*image.shape[:2], image.shape[3]])


@operator("Conv")
def _convolution(call: Call) -> Value:
    image, weights, groups = _image_of(call), _weights_of(call), call.get("group", 1)
    if image.shape[1] != weights.shape[1] * groups:
        raise ExportError("its weights do not match its input's channels")
    window, after, size = _geometry(call, image, list(weights.shape[2:]))
    if groups == 1 and weights.shape[1] < _FEW_CHANNELS:
        padded = pad(image, [0, 0, *window.padding], [0, 0, *after], "constant")
        padded.order = [0, 2, 3, 1]
        image, window = padded, window._replace(padding=[0, 0])
    shape = (image.shape[0], len(weights), *size)
    return _finish(
        call, Convolution(shape, FLOAT, [image], window, weights, groups), call.optional(2)
    )


def _phase_weights(weights: Array, groups: int, strides: list[int], dilations: list[int]) -> Array:
    """Returns a convolution's weights, with an output channel for each offset within a stride."""
    channels, outputs, *size = weights.shape
    taps = [((n - 1) * d) // s + 1 for n, d, s in zip(size, dilations, strides, strict=True)]
    spread = np.zeros((channels, outputs, taps[0] * strides[0], taps[1] * strides[1]), FLOAT)
    spread[:, :, :: dilations[0], :: dilations[1]][:, :, : size[0], : size[1]] = weights
    split = spread.reshape(groups, -1, outputs, taps[0], strides[0], taps[1], strides[1])
    flipped = split[:, :, :, ::-1, :, ::-1].transpose(0, 2, 4, 6, 1, 3, 5)
    return flipped.reshape(-1, channels // groups, *taps)


@operator("ConvTranspose")
def _transposed_convolution(call: Call) -> Value:
    """An ordinary convolution computes every offset within a stride, and those are interleaved."""
    if call.get("output_shape") or call.get("auto_pad", "NOTSET").startswith("SAME"):
        raise ExportError("output_shape and auto_pad are not supported; give its pads")
    image, original, groups = _image_of(call), _weights_of(call), call.get("group", 1)
    strides, dilations = _pair(call, "strides", 1), _pair(call, "dilations", 1)
    (before, after), extra = _given_padding(call), _pair(call, "output_padding", 0)
    weights = _phase_weights(original, groups, strides, dilations)
    ends = [
        (image.shape[2 + i] - 1) * strides[i]
        + (original.shape[2 + i] - 1) * dilations[i]
        + 1
        + extra[i]
        - after[i]
        for i in range(2)
    ]
    n, channels, size = (
        image.shape[0],
        original.shape[1] * groups,
        list(map(divide_up, ends, strides)),
    )
    window = Window(weights.shape[2:], [1, 1], [1, 1], [taps - 1 for taps in weights.shape[2:]])
    result: Node = Convolution((n, len(weights), *size), FLOAT, [image], window, weights, groups)
    result = transpose(reshape(result, [n, channels, *strides, *size]), [0, 4, 2, 5, 3, 1])
    result = reshape(result, [n, size[0] * strides[0], size[1] * strides[1], channels])
    for i in range(2):
        result = part(result, 1 + i, before[i], ends[i] - before[i])
    return _finish(call, transpose(result, [0, 3, 1, 2]), call.optional(2))


def _average(total: Node, image: Node, geometry: _Geometry, counts_padding: bool) -> Node:
    window, after, _ = geometry

    def taps_inside(i: int, index: str) -> str:
        low = 0 if counts_padding else window.padding[i]
        high = window.padding[i] + image.shape[2 + i] + (after[i] if counts_padding else 0)
        start, step = f"{index} * {window.strides[i]}", window.dilations[i]
        end = f"smaller({window.size[i]}, divide_up({high} - {start}, {step}))"
        return f"({end} - divide_up(larger(0, {low} - {start}), {step}))"

    def formula(e: Element) -> str:
        down, across = taps_inside(0, e.index[2]), taps_inside(1, e.index[3])
        return f"{e.operands[0]} / (float)({down} * {across})"

    return Map(total.shape, FLOAT, [total], formula)


@operator("MaxPool", "AveragePool")
def _pool(call: Call) -> Value:
    image, op = _image_of(call), "max" if call.op == "MaxPool" else "sum"
    geometry = _geometry(call, image, _pair(call, "kernel_shape", 1))
    result: Node = Pool((*image.shape[:2], *geometry.size), FLOAT, [image], geometry.window, op)
    if op == "sum":
        result = _average(result, image, geometry, call.get("count_include_pad"))
    return _finish(call, result)


@operator("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(call: Call) -> Value:
    axes = range(2, call.value().ndim)
    return reduce(call.value(), "max", axes) if "Max" in call.op else mean(call.value(), axes)
