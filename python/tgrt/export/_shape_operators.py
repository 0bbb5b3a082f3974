"""ONNX's operators that rearrange elements, or make tensors from shapes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ._call import Call, constant, operator
from ._errors import ExportError
from ._folding import lengths_array
from ._lengths import Length, bounds, divide_up, maximum, minimum, product
from ._nodes import INT64, Array, Concat, Element, Map, Node, Scatter, Value
from ._tensors import (
    along_axis,
    apply,
    broadcast,
    common_shape,
    literal,
    look_up,
    node_of,
    part,
    reshape,
    transpose,
)


@operator("Identity", "Dropout")
def _identity(call: Call) -> Value:
    if call.optional(2) is not None and call.known(2):
        raise ExportError("training mode is not supported")
    return call.value()


@operator("Shape")
def _shape(call: Call) -> Value:
    return lengths_array(call.value().shape[call.get("start") : call.get("end")])


@operator("Size")
def _size(call: Call) -> Value:
    return lengths_array(product(call.value().shape))


@operator("Reshape")
def _reshape(call: Call) -> Value:
    old, shape = call.value().shape, call.lengths(1, "shape")
    if not call.get("allowzero"):
        shape = [old[axis] if length == 0 else length for axis, length in enumerate(shape)]
    if -1 in shape:
        shape[shape.index(-1)] = product(old) // -product(shape)
    return reshape(call.value(), shape)


@operator("Flatten")
def _flatten(call: Call) -> Value:
    shape, axis = call.value().shape, call.get("axis", 1)
    return reshape(call.value(), [product(shape[:axis]), product(shape[axis:])])


@operator("Squeeze")
def _squeeze(call: Call) -> Value:
    shape = call.value().shape
    axes = [axis % len(shape) for axis in call.numbers(1, "axes")]
    if not axes and any(n != 1 and bounds(n)[0] <= 1 <= bounds(n)[1] for n in shape):
        raise ExportError("it names no axes, and a dynamic axis may be 1")
    kept = [n for axis, n in enumerate(shape) if (axis not in axes if axes else n != 1)]
    return reshape(call.value(), kept)


@operator("Unsqueeze")
def _unsqueeze(call: Call) -> Value:
    shape, axes = list[Length](call.value().shape), call.numbers(1, "axes")
    for axis in sorted(axis % (len(shape) + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return reshape(call.value(), shape)


@operator("Transpose")
def _transpose(call: Call) -> Value:
    return transpose(call.value(), call.get("perm", range(call.value().ndim)[::-1]))


@operator("Expand")
def _expand(call: Call) -> Value:
    return broadcast(call.value(), common_shape(call.value().shape, tuple(call.lengths(1))))


@operator("ConstantOfShape")
def _constant_of_shape(call: Call) -> Value:
    value = call.get("value", np.zeros(1, np.float32))
    return broadcast(value.reshape(()), tuple(call.lengths(0)))


@operator("Range")
def _range(call: Call) -> Value:
    (start,), (limit,), (step,) = call.lengths(0), call.lengths(1), call.numbers(2)
    count = maximum(0, divide_up(limit - start if step > 0 else start - limit, abs(step)))
    return Map((count,), INT64, [], lambda e: f"{start} + {e.index[0]} * {step}")


def _position(index: Length, length: Length, low: Length, high: Length) -> Length:
    least, most = bounds(index)
    if least < 0 <= most:
        raise ExportError("one of its bounds changes sign within the given ranges")
    return minimum(maximum(index + length if most < 0 else index, low), high)


@operator("Slice")
def _slice(call: Call) -> Value:
    value, starts, ends = call.value(), call.lengths(1, "starts"), call.lengths(2, "ends")
    axes, steps = (
        call.numbers(3, "axes", range(len(starts))),
        call.numbers(4, "", [1] * len(starts)),
    )
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        n = value.shape[axis]
        if step > 0:
            start = _position(start, n, 0, n)
            span = _position(end, n, 0, n) - start
        else:
            start = _position(start, n, 0, n - 1)
            span = start - _position(end, n, -1, n - 1)
        value = part(value, axis % value.ndim, start, divide_up(maximum(span, 0), abs(step)), step)
    return value


@operator("Split")
def _split(call: Call) -> list[Value]:
    axis, count = call.axis(0), call.output_count
    length = call.value().shape[axis]
    each = divide_up(length, count)
    lengths = call.lengths(1, "split", [each] * (count - 1) + [length - each * (count - 1)])
    if sum(lengths) != length:
        raise ExportError(
            "its parts do not add up to the axis, for some lengths in the given ranges"
        )
    return [part(call.value(), axis, sum(lengths[:i]), n) for i, n in enumerate(lengths)]


@operator("Concat")
def _concat(call: Call) -> Value:
    parts, axis = list(map(node_of, call.values())), call.axis(0)
    shape = list(common_shape(*((*p.shape[:axis], 1, *p.shape[axis + 1 :]) for p in parts)))
    shape[axis] = sum(each.shape[axis] for each in parts)
    return Concat(tuple(shape), parts[0].dtype, parts, axis)


def _require_elements(lengths: Sequence[Length], reads: Length) -> None:
    """Refuses to index an axis that may be empty, unless there is then nothing to read."""
    for length in lengths:
        if (
            bounds(length)[0] == 0
            and reads != 0
            and (length == 0 or reads // length * length != reads)
        ):
            raise ExportError("it indexes an axis that may be empty; raise the range's lower end")


def gather(table: Value, indices: Value, axis: int) -> Node:
    shape, end = table.shape, axis + indices.ndim
    result = (*shape[:axis], *indices.shape, *shape[axis + 1 :])
    _require_elements([shape[axis]], product(result))

    def formula(e: Element) -> str:
        return e.read([*e.index[:axis], f"checked({e.operands[0]}, {shape[axis]})", *e.index[end:]])

    return look_up(table, result, formula, along_axis(node_of(indices), axis, len(result)))


@operator("Gather")
def _gather(call: Call) -> Value:
    return gather(call.value(), call.value(1), call.axis(0))


@operator("GatherElements")
def _gather_elements(call: Call) -> Value:
    table, indices, axis = call.value(), call.value(1), call.axis(0)
    _require_elements(table.shape, product(indices.shape))

    def formula(e: Element) -> str:
        index = [*e.index[:axis], e.operands[0], *e.index[axis + 1 :]]
        return e.read([f"checked({i}, {n})" for i, n in zip(index, table.shape, strict=True)])

    return look_up(table, indices.shape, formula, indices)


@operator("ScatterND")
def _scatter(call: Call) -> Value:
    if call.get("reduction", "none") != "none":
        raise ExportError("reductions are not supported")
    original, indices, updates = call.values()
    (depth,), count = constant(indices.shape[-1:]), product(indices.shape[:-1])
    outer, width = original.shape[:depth], product(original.shape[depth:])
    _require_elements(outer, count)

    def formula(e: Element) -> str:
        return " + ".join(
            f"checked({e.read([e.index[0], str(axis)])}, {length}) * {product(outer[axis + 1 :])}"
            for axis, length in enumerate(outer)
        )

    positions = look_up(reshape(indices, [count, depth]), [count], formula)
    matrix = reshape(original, [product(outer), width])
    sources = [matrix, positions, reshape(updates, [count, width])]
    return reshape(Scatter(matrix.shape, matrix.dtype, sources), original.shape)


@operator("Tile")
def _tile(call: Call) -> Value:
    shape = call.value().shape
    result = [length * times for length, times in zip(shape, call.lengths(1), strict=True)]
    return look_up(
        call.value(),
        result,
        lambda e: e.read([f"{i} % {n}" for i, n in zip(e.index, shape, strict=True)]),
    )


@operator("Trilu")
def _triangle(call: Call) -> Value:
    node, (diagonal,) = node_of(call.value()), call.lengths(1, "", [0])
    sign = ">=" if call.get("upper", 1) else "<="

    def formula(e: Element) -> str:
        return f"{e.index[-1]} - {e.index[-2]} {sign} {diagonal} ? {e.operands[0]} : 0"

    return Map(node.shape, node.dtype, [node], formula)


# Where each mode reads an axis of length {1}, for a position {0} that may be outside it.
_PADDING_MODES = {
    "constant": "{0}",
    "edge": "larger(0, smaller({0}, {1} - 1))",
    "wrap": "modulus_of({0}, {1})",
    "reflect": "smaller(modulus_of({0}, 2 * {1} - 2), modulus_of(-({0}), 2 * {1} - 2))",
}


def pad(
    value: Value, before: Sequence[Length], after: Sequence[Length], mode: str, fill: str = "0"
) -> Map:
    shape = value.shape
    padded = [axis for axis in range(len(shape)) if (before[axis], after[axis]) != (0, 0)]

    if mode != "constant":
        _require_elements([shape[axis] - (mode == "reflect") for axis in padded], 1)

    def formula(e: Element) -> str:
        index, inside = list(e.index), ["true"]
        for axis in padded:
            index[axis] = _PADDING_MODES[mode].format(
                f"{index[axis]} - {before[axis]}", shape[axis]
            )
            inside.append(f"{index[axis]} >= 0 && {index[axis]} < {shape[axis]}")
        return f"{' && '.join(inside)} ? {e.read(index)} : {fill}"

    return look_up(
        value, [a + n + b for a, n, b in zip(before, shape, after, strict=True)], formula
    )


@operator("Pad")
def _pad(call: Call) -> Value:
    value, pads = call.value(), call.lengths(1, "pads")
    before, after = (list[Length]([0] * value.ndim) for _ in range(2))
    for i, axis in enumerate(call.numbers(3, "", range(value.ndim))):
        # Negative padding removes elements, before any are added.
        first, last = pads[i], pads[i + len(pads) // 2]
        before[axis], after[axis] = maximum(first, 0), maximum(last, 0)
        start = before[axis] - first
        value = part(
            value, axis % value.ndim, start, value.shape[axis] - start - after[axis] + last
        )
    fill = call.get("value", 0) if call.optional(2) is None else call.known(2).item()
    return pad(value, before, after, call.get("mode", "constant"), literal(fill, value.dtype))


@operator("DepthToSpace")
def _depth_to_space(call: Call) -> Value:
    (n, c, h, w), b = call.value().shape, call.get("blocksize")
    if call.get("mode", "DCR") == "DCR":
        moved = transpose(reshape(call.value(), [n, b, b, c // b**2, h, w]), [0, 3, 4, 1, 5, 2])
    else:
        moved = transpose(reshape(call.value(), [n, c // b**2, b, b, h, w]), [0, 1, 4, 2, 5, 3])
    return reshape(moved, [n, c // b**2, h * b, w * b])


def _source_positions(mode: str, old: int, new: int, scale: float) -> Array:
    """This is in float32, as in ONNX Runtime, since rounding decides which pixel is nearest."""
    x = np.arange(new, dtype=np.float32)
    if mode == "asymmetric":
        return x / scale
    if mode == "align_corners":
        return x * (old - 1) / max(new - 1, 1)
    if mode not in ("half_pixel", "pytorch_half_pixel"):
        raise ExportError(f"the coordinate transformation {mode!r} is not supported")
    return x * 0 if new == 1 and mode == "pytorch_half_pixel" else (x + 0.5) / scale - 0.5


def _resize_axis(call: Call, value: Value, axis: int, new: int, scale: float) -> Value:
    (old,), is_early = constant([value.shape[axis]]), call.opset < 11
    mode = call.get("coordinate_transformation_mode", "asymmetric" if is_early else "half_pixel")
    x = _source_positions(mode, old, new, scale).clip(0, old - 1)
    if call.get("mode", "nearest") == "nearest":
        early_rounding = "ceil" if scale < 1 else "floor"
        nearest = {
            "floor": np.floor(x),
            "ceil": np.ceil(x),
            "round_prefer_floor": np.ceil(x - 0.5),
            "round_prefer_ceil": np.floor(x + 0.5),
        }[call.get("nearest_mode", early_rounding if is_early else "round_prefer_floor")]
        return gather(value, nearest.astype(np.int64), axis)
    low, high = (gather(value, each.astype(np.int64), axis) for each in (np.floor(x), np.ceil(x)))
    weights = along_axis((x % 1).astype(np.float32), axis, value.ndim)
    return apply("{0} + ({1} - {0}) * {2}", low, high, weights)


@operator("Resize", "Upsample")
def _resize(call: Call) -> Value:
    policy = call.get("keep_aspect_ratio_policy", "stretch")
    if call.get("mode") == "cubic" or call.get("antialias") or policy != "stretch":
        raise ExportError("only nearest and linear resizing are supported, with no antialiasing")
    value, sizes = call.value(), call.lengths(3)
    scales = [] if sizes else call.get("scales") or call.known(1 if call.opset < 11 else 2).tolist()
    for i, axis in enumerate(call.get("axes", range(value.ndim))):
        old = value.shape[axis]
        if (sizes[i] != old) if sizes else (scales[i] != 1):
            (length,) = constant([old])
            (new,) = (
                constant([sizes[i]]) if sizes else [int(np.float32(length) * np.float32(scales[i]))]
            )
            scale = new / length if sizes else scales[i]
            value = _resize_axis(call, value, axis % value.ndim, new, scale)
    return value
