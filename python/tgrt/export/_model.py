"""Reads an ONNX file into plain Python objects."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from . import _lengths
from ._errors import ExportError
from ._lengths import Length, Variable
from ._nodes import Array, Input
from ._tensors import checked_type

Ranges = Mapping[str, int | tuple[int, int] | str]


class Operator(NamedTuple):
    """One of ONNX's nodes. An optional input that is absent has the name ""."""

    op: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.op} node {self.name or self.outputs[0]!r}"


class Graph(NamedTuple):
    constants: dict[str, Array]
    operators: list[Operator]
    outputs: list[str]


@dataclass
class Model:
    graph: Graph
    opset: int
    inputs: list[Input]
    variables: list[Variable]


def read(path: Path, ranges: Ranges) -> Model:
    """Nothing in the result refers to the parsed file, so its copy of the weights is freed."""
    try:
        proto = onnx.load(path, format="protobuf", load_external_data=False)
        if not proto.graph.output:
            raise DecodeError("it has no graph")
        if proto.functions:
            proto = onnx.inliner.inline_local_functions(proto)
        graph = _graph_of(proto.graph, str(path.parent))
    except DecodeError as cause:
        raise ExportError(f"{path} is not an ONNX model, or is incomplete: {cause}") from None
    except onnx.checker.ValidationError as cause:
        raise ExportError(f"cannot read the external weights of {path}: {cause}") from None
    opsets = [entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")]
    inputs = [entry for entry in proto.graph.input if entry.name not in graph.constants]
    return Model(graph, max(opsets, default=7), *_inputs_of(inputs, ranges))


def _graph_of(graph: Any, folder: str) -> Graph:
    def value_of(attribute: Any) -> Any:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value, folder)
        if isinstance(value, onnx.GraphProto):
            return _graph_of(value, folder)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    operators = [
        Operator(
            node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}",
            node.name,
            list(node.input),
            list(node.output),
            {attribute.name: value_of(attribute) for attribute in node.attribute},
        )
        for node in graph.node
    ]
    constants = {each.name: numpy_helper.to_array(each, folder) for each in graph.initializer}
    return Graph(constants, operators, [output.name for output in graph.output])


def _variable(name: str, given: int | tuple[int, int], variables: list[Variable]) -> Length:
    low, high = (given, given) if isinstance(given, int) else given
    if not 0 <= low <= high < 2**31:
        raise ExportError(f"the range of {name!r} is {low}..{high}; it must rise, to under 2^31")
    if low == high:
        return low
    variables.append(Variable(len(variables), name, low, high))
    return _lengths.of(variables[-1])


def _lengths_of(names: list[str], ranges: Ranges) -> tuple[dict[str, Length], list[Variable]]:
    """An axis with no range of its own may be a sum of others, by its name or as `ranges` says."""
    if unknown := [name for name in ranges if name not in names]:
        raise ExportError(f"the model has no dynamic axis {unknown[0]!r}; it has {names}")
    variables: list[Variable] = []
    given = {name: ranges.get(name, name) for name in names}
    own = {
        name: _variable(name, x, variables) for name, x in given.items() if not isinstance(x, str)
    }
    lengths = dict(own)
    for name, formula in given.items():
        if isinstance(formula, str):
            terms = [term.strip() for term in formula.split("+")]
            if all(term in own or term.isdecimal() for term in terms):
                lengths[name] = sum(own[term] if term in own else int(term) for term in terms)
    if missing := [name for name in names if name not in lengths]:
        raise ExportError(
            f"these dynamic axes have no range: {', '.join(map(repr, missing))}; "
            f"give each one a range or a length, as in --dim '{missing[0]}=1..8'"
        )
    return lengths, variables


def _inputs_of(entries: list[Any], ranges: Ranges) -> tuple[list[Input], list[Variable]]:
    axes: dict[str, list[int | str]] = {}
    for entry in entries:
        if not entry.type.tensor_type.HasField("shape"):
            raise ExportError(f"the input {entry.name!r} is not a tensor with a known rank")
        axes[entry.name] = [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else dim.dim_param or f"{entry.name}_{axis}"
            for axis, dim in enumerate(entry.type.tensor_type.shape.dim)
        ]
    names = list({axis: 0 for shape in axes.values() for axis in shape if isinstance(axis, str)})
    lengths, variables = _lengths_of(names, ranges)
    inputs = [
        Input(
            tuple(lengths[axis] if isinstance(axis, str) else axis for axis in axes[entry.name]),
            checked_type(helper.tensor_dtype_to_np_dtype(entry.type.tensor_type.elem_type)),
            [],
            entry.name,
        )
        for entry in entries
    ]
    return inputs, variables
