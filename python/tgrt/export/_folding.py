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
from ._nodes import BOOL, INT64, Array, Node, type_of

# The operators that only move elements, and the inputs that they take them from.
_MOVES = {
    **dict.fromkeys(["Gather", "Slice", "Squeeze", "Reshape", "Split"], slice(1)),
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
}
_COMPARISONS = {
    "Equal": _sign_is({0}),
    "Less": _sign_is({-1}),
    "LessOrEqual": _sign_is({-1, 0}),
    "Greater": _sign_is({1}),
    "GreaterOrEqual": _sign_is({0, 1}),
}


def lengths_array(lengths: Any, dtype: np.dtype[Any] = INT64) -> Array:
    """Returns an array of dtype `object` only if some element is symbolic."""
    array = np.array(lengths, dtype=object)
    if any(isinstance(x, Symbolic) for x in array.flat):
        return array.astype(np.dtype(object, metadata={"type": dtype}))
    return array.astype(dtype)


def _can_evaluate(call: Call) -> bool:
    """ONNX's reference code has the newest meaning of a softmax alone, and NumPy's of a slice."""
    if call.op == "Slice" and min(call.numbers(4, "", [1])) < 0:
        return all(bounds(start)[0] >= -1 for start in call.lengths(1))
    return not call.op.startswith(("Random", "Bernoulli", "Multinomial", "Softmax", "LogSoftmax"))


def fold(call: Call) -> list[Array] | None:
    """Returns the operator's results, or None if they are not known at export."""
    arrays = [value for value in call.inputs if not isinstance(value, Node)]
    if len(arrays) < len(call.inputs) or not _can_evaluate(call):
        return None
    if call.op == "Unsqueeze":
        return [np.expand_dims(call.known(0), call.numbers(1, "axes"))]
    if all(array is None or array.dtype != object for array in arrays):
        return _evaluate(call, arrays)
    if call.op in _MOVES:
        return _move(call, arrays)
    present = [array.astype(object) for array in arrays if array is not None]
    dtype = BOOL if call.op in _COMPARISONS else type_of(call.value())
    if call.op == "Cast" and call.get("to") in (TensorProto.INT32, TensorProto.INT64):
        return [lengths_array(present[0], helper.tensor_dtype_to_np_dtype(call.get("to")))]
    if call.op == "Neg":
        return [lengths_array(present[0] * -1, dtype)]
    if call.op == "ReduceProd" and present[0].ndim == 1:
        return [lengths_array(product(present[0]), dtype).reshape([1] * call.get("keepdims", 1))]
    if not (function := (_ARITHMETIC | _COMPARISONS).get(call.op)):
        return None
    try:
        return [lengths_array(functools.reduce(np.frompyfunc(function, 2, 1), present), dtype)]
    except _Undecided:
        return None


def _move(call: Call, arrays: list[Array | None]) -> list[Array] | None:
    """Moves the elements' positions in a list, and then looks the results up in that list."""
    elements: list[Length] = []
    for position in range(len(arrays))[_MOVES[call.op]]:
        array = call.known(position)
        if (dtype := type_of(array)).kind != "i":
            return None
        arrays[position] = len(elements) + np.arange(array.size).reshape(array.shape)
        elements += array.ravel().tolist()
    if any(array is not None and array.dtype == object for array in arrays):
        return None
    moves = _evaluate(call, arrays)
    return [lengths_array(np.array(elements, object)[moved], dtype) for moved in moves]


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
