"""Computes at export the operators whose inputs are constants or lengths."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ._call import Call
from ._lengths import Length, Symbolic, bounds, maximum, minimum, product
from ._nodes import Array, Node

# The operators that only move elements, and the inputs that they take them from.
_MOVES = {
    **dict.fromkeys(["Gather", "Slice", "Squeeze", "Unsqueeze", "Reshape", "Split"], slice(1)),
    **dict.fromkeys(["Identity", "Transpose", "Expand", "Tile", "Flatten"], slice(1)),
    "Concat": slice(None),
    "Where": slice(1, 3),
}


class _Undecided(Exception):
    """The result differs between lengths in the given ranges, so each run must compute it."""


def _sign_is(signs: set[int]) -> Callable[[Length, Length], bool]:
    def compare(a: Length, b: Length) -> bool:
        low, high = np.sign(bounds(a - b))
        answers = {sign in signs for sign in range(low, high + 1)}
        if len(answers) > 1:
            raise _Undecided
        return answers.pop()

    return compare


def _divide(a: Length, b: Length) -> Length:
    if bounds(a)[0] < 0 or bounds(b)[0] <= 0:
        raise _Undecided
    return a // b


_ARITHMETIC: dict[str, Callable[[Length, Length], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _divide,
    "Mod": lambda a, b: a - _divide(a, b) * b,
    "Min": minimum,
    "Max": maximum,
    "Equal": _sign_is({0}),
    "Less": _sign_is({-1}),
    "LessOrEqual": _sign_is({-1, 0}),
    "Greater": _sign_is({1}),
    "GreaterOrEqual": _sign_is({0, 1}),
}


def lengths_array(lengths: Any) -> Array:
    """Returns an array of dtype `object` only if some element is symbolic."""
    array = np.array(lengths, dtype=object)
    if any(isinstance(x, Symbolic) for x in array.flat):
        return array
    return array.astype(bool if array.size and isinstance(array.flat[0], bool) else np.int64)


def fold(call: Call) -> list[Array] | None:
    """Returns the operator's results, or None if they are not known at export."""
    arrays = [value for value in call.inputs if not isinstance(value, Node)]
    if len(arrays) < len(call.inputs) or call.op.startswith(("Random", "Bernoulli", "Multinomial")):
        return None
    if all(array is None or array.dtype != object for array in arrays):
        return _evaluate(call, arrays)
    if call.op in _MOVES:
        return _move(call, arrays)
    present = [array.astype(object) for array in arrays if array is not None]
    if call.op == "Cast" and call.get("to") == TensorProto.INT64:
        return present
    if call.op == "Neg":
        return [lengths_array(present[0] * -1)]
    if call.op == "ReduceProd" and present[0].ndim == 1:
        return [lengths_array(product(present[0])).reshape([1] * call.get("keepdims", 1))]
    if call.op not in _ARITHMETIC:
        return None
    try:
        return [lengths_array(functools.reduce(np.frompyfunc(_ARITHMETIC[call.op], 2, 1), present))]
    except _Undecided:
        return None


def _move(call: Call, arrays: list[Array | None]) -> list[Array] | None:
    """Moves the elements' positions in a list, and then looks the results up in that list."""
    elements: list[Length] = []
    for position in range(len(arrays))[_MOVES[call.op]]:
        array = call.known(position)
        arrays[position] = len(elements) + np.arange(array.size).reshape(array.shape)
        elements += array.ravel().tolist()
        if array.dtype not in (object, np.int64):
            return None
    if any(array is not None and array.dtype == object for array in arrays):
        return None
    return [lengths_array(np.array(elements, object)[moved]) for moved in _evaluate(call, arrays)]


def _evaluate(call: Call, arrays: list[Array | None]) -> list[Array]:
    if call.op == "Constant" and "value" in call.attributes:
        return [call.get("value")]
    # Many models have nothing to fold, and this import takes time and memory.
    from onnx.reference import ReferenceEvaluator

    feeds = {f"in{i}": array for i, array in enumerate(arrays) if array is not None}
    inputs = ["" if array is None else f"in{i}" for i, array in enumerate(arrays)]
    outputs = [f"out{i}" for i in range(call.output_count)]
    attributes = {
        name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in call.attributes.items()
    }
    node = helper.make_node(call.op, inputs, outputs, **attributes)
    ports = ([helper.make_empty_tensor_value_info(n) for n in names] for names in (feeds, outputs))
    graph = helper.make_graph([node], "constant", *ports)
    results = ReferenceEvaluator(graph, opsets={"": call.opset}).run(None, feeds)
    return [np.asarray(result) for result in results]
