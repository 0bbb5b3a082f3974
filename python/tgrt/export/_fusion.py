"""Groups nodes into kernels. A kernel is at most one `Head`, and the `Map` nodes around it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ._kernel import Kernel, split_index
from ._memory import View
from ._nodes import Constant, Element, Head, Map, Node
from ._tensors import TYPES, literal


@dataclass
class Group:
    """Nodes of one shape, in order. Only the last one's value is stored."""

    nodes: list[Node] = field(default_factory=list)

    @property
    def head(self) -> Head | None:
        return next((node for node in self.nodes if isinstance(node, Head)), None)


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """Returns the nodes that the outputs need, each after its sources."""
    done: dict[Node, None] = {}
    stack = list(outputs)[::-1]
    while stack:
        if waiting := [source for source in stack[-1].sources if source not in done]:
            stack += waiting[::-1]
        else:
            done[stack.pop()] = None
    return list(done)


def group(outputs: list[Node]) -> list[Group]:
    """A node joins a group if that group's elements are all that read it, each its own element."""
    groups: list[Group] = []
    # For each node, the one group that may take it, or None.
    taker: dict[Node, Group | None] = dict.fromkeys(outputs)
    for node in reversed(in_order(outputs)):
        joined = taker[node]
        if not (joined and (isinstance(node, Map) or (isinstance(node, Head) and not joined.head))):
            groups.append(joined := Group())
        joined.nodes.insert(0, node)
        for position, source in enumerate(node.sources):
            is_elementwise = isinstance(node, Map) and position < len(node.operands)
            can_take = is_elementwise and source.shape == node.shape
            taker[source] = joined if can_take and taker.get(source, joined) is joined else None
    return groups[::-1]


def write_finish(
    kernel: Kernel, nodes: list[Node], views: Mapping[Node, View], out: View, order: list[int]
) -> None:
    """Writes `finish`, which start.h describes. Its columns are the last axis of `order`."""
    index = [f"i{axis}" for axis in range(len(out.shape))]
    names: dict[Node, str] = {}

    def operand(node: Node) -> str:
        if isinstance(node, Constant) and node.array.size == 1:
            return literal(node.array.item(), node.dtype)
        return names.get(node) or kernel.element(views[node], index)

    def value_of(node: Node) -> str:
        if not isinstance(node, Map):
            return "values[j]"
        operands = [f"o{len(names)}_{i}" for i in range(len(node.operands))]
        for name, source in zip(operands, node.operands, strict=True):
            body.append(f"const {TYPES[source.dtype][0]} {name} = {operand(source)};")
        return node.formula(
            Element(operands, index, lambda at: kernel.element(views[node.sources[-1]], at))
        )

    body = [
        f"const Index i{a} = {i};" for a, i in split_index("row", out.shape, order[:-1]).items()
    ]
    # Interleaving would leave more of a short row to the scalar end of the loop.
    body += ["#pragma clang loop interleave(disable)", "for (Index j = 0; j < count; j++) {"]
    body += [f"const Index i{axis} = first + j;" for axis in order[-1:]]
    for node in nodes:
        value = value_of(node)
        names[node] = f"t{len(names)}"
        body.append(f"const {TYPES[node.dtype][0]} {names[node]} = {value};")
    body += [f"{kernel.element(out, index)} = {names[nodes[-1]]};", "}"]
    head = next((node for node in nodes if isinstance(node, Head)), nodes[-1])
    kernel.declare(f"typedef {TYPES[head.dtype][0]} Value;")
    parameters = "Index row, Index first, Index count, const Value *restrict values"
    kernel.function("void", "finish", parameters, *body)
