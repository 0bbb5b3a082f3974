"""Turns nodes into a list of launches, and chooses each tensor's layout in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from . import _product_kernels as products
from . import _row_kernels as rows
from ._fusion import Group, group, write_finish
from ._kernel import Kernel, Launch
from ._lengths import Length, Shape
from ._memory import CHANNELS_LAST, Storage, View, dense, weight
from ._model import Model
from ._nodes import (
    AlongRows,
    Concat,
    Constant,
    Convolution,
    Map,
    MatMul,
    Node,
    Pool,
    Reduce,
    Reshape,
    Scatter,
    Strided,
)


class Schedule:
    """`launches` compute the storages `outputs` from the storages `inputs`."""

    def __init__(self, model: Model, outputs: dict[str, Node]) -> None:
        self.variables = model.variables
        self.inputs = [Storage("input", n.dtype, n.shape, n.name) for n in model.inputs]
        self.outputs = [Storage("output", n.dtype, n.shape, name) for name, n in outputs.items()]
        self.launches: list[Launch] = []
        self._views = dict[Node, View](zip(model.inputs, map(dense, self.inputs), strict=True))
        self._destinations = dict(
            zip(map(_unreshaped, outputs.values()), self.outputs, strict=True)
        )
        for each in group(list(outputs.values())):
            if (node := each.nodes[-1]) not in self._views:
                self._views[node] = self._add(each)
        for node, storage in zip(outputs.values(), self.outputs, strict=True):
            if self._views[node].storage is not storage:
                self._copy(self._views[node], dense(storage))

    def _add(self, nodes: Group) -> View:
        match nodes.nodes[-1]:
            case Constant(array=array):
                return weight(array)
            case Strided(sources=[source]) as node:
                return self._views[source].strided(node)
            case Reshape(sources=[source], shape=shape):
                return self._views[source].reshaped(shape) or self._reshaped_copy(source, shape)
            case Concat() as node:
                return self._add_concat(node)
            case Scatter(sources=[original, positions, updates]):
                out, kernel = self._copied(self._views[original], None), self._kernel("Scatter")
                views = self._views[positions], self._views[updates]
                self.launches.append(rows.launch_scatter(kernel, out, *views))
                return out
        return self._add_kernel(nodes)

    def _kernel(self, kind: str) -> Kernel:
        return Kernel(f"onnx_{kind}", len(self.variables))

    def _allocate(self, node: Node, order: Sequence[int]) -> View:
        if node in self._destinations:
            return _dense_as(self._destinations[node], node.shape)
        return dense(Storage("arena", node.dtype, node.shape), order)

    def _copy(self, source: View, out: View) -> None:
        leaf = Node(source.shape, source.storage.dtype, [])
        node = Map(leaf.shape, leaf.dtype, [leaf], lambda element: element.operands[0])
        kernel, order = self._kernel("Copy"), _loop_order(out.order, out)
        strides = tuple(stride if stride == 1 else kernel.passed(stride) for stride in out.strides)
        out = out._replace(strides=strides, offset=kernel.passed(out.offset))
        write_finish(kernel, [node], {leaf: source}, out, order)
        self.launches.append(rows.launch_map(kernel, out, order))

    def _copied(self, source: View, order: Sequence[int] | None) -> View:
        out = dense(Storage("arena", source.storage.dtype, source.shape), order)
        self._copy(source, out)
        return out

    def _reshaped_copy(self, node: Node, shape: Shape) -> View:
        return _dense_as(self._copied(self._views[node], None).storage, shape)

    def _dense_along(self, node: Node, order: list[int]) -> View:
        """Returns the node's view, or a copy if it has gaps along the last axis of `order`."""
        view = self._views[node]
        return view if view.is_dense_along(order[-1]) else self._copied(view, order)

    def _order_like(self, node: Node, sources: list[Node]) -> list[int]:
        """Keeps the layout of the first computed source that has the node's axes."""
        for view in map(self._views.get, sources):
            if view and len(view.shape) == node.ndim and view.storage.role != "weight":
                axes = zip(view.shape, view.strides, node.shape, strict=True)
                if all(
                    wanted == 1 or (length != 1 and stride != 0) for length, stride, wanted in axes
                ):
                    return view.order
        return list(range(node.ndim))

    def _add_concat(self, node: Concat) -> View:
        out = self._allocate(node, self._order_like(node, node.sources))
        start: Length = 0
        for source in node.sources:
            offset = start * out.strides[node.axis]
            self._copy(self._views[source], out._replace(shape=source.shape, offset=offset))
            start += source.shape[node.axis]
        return out

    def _order_of(self, nodes: Group) -> list[int]:
        """The order of the loops over a kernel's result, which is also its order in memory."""
        last, head = nodes.nodes[-1], nodes.head
        if isinstance(head, Convolution | Pool):
            return CHANNELS_LAST
        if isinstance(head, MatMul | AlongRows):
            return list(range(last.ndim))
        sources = head.sources if head else [s for node in nodes.nodes for s in node.sources]
        return _loop_order(self._order_like(last, sources), last)

    def _add_kernel(self, nodes: Group) -> View:
        last, order, kernel = (
            nodes.nodes[-1],
            self._order_of(nodes),
            self._kernel(type(nodes.head or nodes.nodes[-1]).__name__),
        )
        if isinstance(last, Map) and last.order and not nodes.head:
            order = list(last.order)
        out = self._allocate(last, order)
        write_finish(kernel, nodes.nodes, self._views, out, order)
        match nodes.head:
            case MatMul(sources=[a, b]) as node:
                launch = products.launch_matmul(
                    kernel, node, self._dense_along(a, order), self._views[b], out
                )
            case Convolution(sources=[image]) as node:
                launch = products.launch_convolution(
                    kernel, node, self._dense_along(image, order), out
                )
            case Pool(sources=[image]) as node:
                launch = products.launch_pool(kernel, node, self._dense_along(image, order), out)
            case AlongRows(sources=[source]) as node:
                launch = rows.launch_along_rows(kernel, node, self._dense_along(source, order), out)
            case Reduce(sources=[source]) as node:
                launch = rows.launch_reduce(kernel, node, self._views[source], out, order)
            case _:
                launch = rows.launch_map(kernel, out, order)
        self.launches.append(launch)
        return out


def _unreshaped(node: Node) -> Node:
    return _unreshaped(node.sources[0]) if isinstance(node, Reshape) else node


def _dense_as(storage: Storage, shape: Shape) -> View:
    return dense(replace(storage, shape=shape))._replace(storage=storage)


def _loop_order(order: list[int], tensor: Node | View) -> list[int]:
    """Moves the axes of length 1 outwards, so that the innermost loop is a real one."""
    return sorted(order, key=lambda axis: tensor.shape[axis] != 1)
