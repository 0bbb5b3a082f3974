"""Expresses a whole ONNX graph as nodes."""

from __future__ import annotations

import onnx.defs

from . import _image_operators  # noqa: F401  (it and its imports register the operators)
from ._call import OPERATORS, Call
from ._errors import ExportError
from ._folding import fold
from ._model import Graph, Model, Operator
from ._nodes import Node, Value
from ._tensors import node_of


def lower(model: Model) -> dict[str, Node]:
    """Returns the node of each output."""
    if model.opset < 7:
        raise ExportError(f"opset {model.opset} is too old; convert the model to opset 7 or later")
    if both := [node.name for node in model.inputs if node.name in model.graph.outputs]:
        raise ExportError(f"{both[0]!r} is both an input and an output; rename the output")
    _refuse_unknown_operators(model.graph)
    values = _run(model.graph, {node.name: node for node in model.inputs}, model.opset)
    return {name: node_of(value) for name, value in zip(model.graph.outputs, values, strict=True)}


def _refuse_unknown_operators(graph: Graph) -> None:
    """Names all of them at once. ONNX's own code computes any standard operator of constants."""
    constants, unknown = {"", *graph.constants}, dict[str, Operator]()
    for each in graph.operators:
        if each.op == "Shape" or (constants.issuperset(each.inputs) and onnx.defs.has(each.op)):
            constants.update(each.outputs)
        elif each.op not in OPERATORS and each.op != "If":
            unknown.setdefault(each.op, each)
    if unknown:
        raise ExportError(f"unsupported operators: {', '.join(map(str, unknown.values()))}")


def _run(graph: Graph, outer: dict[str, Value], opset: int) -> list[Value]:
    values = outer | graph.constants
    used = {*graph.outputs, *(name for each in graph.operators for name in each.inputs)} - {""}
    for each in graph.operators:
        try:
            if missing := [name for name in each.inputs if name and name not in values]:
                raise ExportError(f"no earlier node computes its input {missing[0]!r}")
            inputs = [values.get(name) for name in each.inputs]
            results = _results(
                Call(each.op, inputs, each.attributes, len(each.outputs), opset), values
            )
            if extra := used.intersection(each.outputs[len(results) :]):
                raise ExportError(f"its optional output {extra.pop()!r} is not supported")
        except (ValueError, LookupError, ArithmeticError, TypeError, RuntimeError) as cause:
            raise ExportError(f"cannot export the {each}: {cause}") from cause
        values.update(zip(each.outputs, results, strict=False))
    if missing := [name for name in graph.outputs if name not in values]:
        raise ExportError(f"no node computes the output {missing[0]!r}")
    return [values[name] for name in graph.outputs]


def _results(call: Call, values: dict[str, Value]) -> list[Value]:
    if call.op == "If":
        branch = call.get("then_branch" if call.known(0).item() else "else_branch")
        return _run(branch, values, call.opset)
    if (folded := fold(call)) is not None:
        return [*folded]
    if call.op not in OPERATORS:
        raise ExportError("the operator is not supported")
    results = OPERATORS[call.op](call)
    return results if isinstance(results, list) else [results]
