"""Finds the work that functions do on every call, and leaves the caller's model as it was.

Nothing runs while a function is traced, so its state keeps the value that it had. A tensor that is
still lazy gets a stand-in, so that the work that makes it is not taken for the function's.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from tinygrad import Tensor
from tinygrad.uop.ops import GroupOp, Ops, UOp

from ._calls import Call, ExportError, Region, leading_to, run, used_by, written_by
from ._tracing import Function, Trace, can_compute, live_tensors

_ASSIGN = "make each piece of state with .clone().realize(), and change it only with .assign()"


def capture(functions: Mapping[str, Function]) -> dict[str, Trace]:
    """A trace of each function. The buffers that they use and did not make hold their values."""
    model = _Model()
    traces: dict[str, Trace] = {}
    try:
        for name, function in functions.items():
            try:
                traces[name] = model.trace(function)
            except ExportError as error:
                error.args = (f"cannot export {name!r}: {error}",)
                raise
    finally:
        model.restore(list(traces.values()))
    return traces


class _Model:
    """All the tensors that are alive, which is the only way to find a function's own."""

    def __init__(self) -> None:
        self._saved = {tensor: (tensor.uop, tensor.grad) for tensor in live_tensors()}
        # What gives their first values to the tensors that a first call made, such as a KV cache.
        self._set_up: list[Call] = []
        stand_ins: dict[UOp, UOp] = {}
        for tensor in self._saved:
            if _is_lazy(base := tensor.uop.base):
                if base not in stand_ins:
                    stand_ins[base] = base.empty_like()
                tensor.uop = tensor.uop.substitute({base: stand_ins[base]}, walk=True)
        self._lazy = {stand_in.base: base for base, stand_in in stand_ins.items()}

    def trace(self, function: Function) -> Trace:
        first, second = Trace(), None
        try:
            if first.record(function).is_settled:
                return first
            second = Trace().record(function)
        finally:
            if not first.is_settled:
                set_up, unknown = _set_up(first, second, _held())
                self._set_up += set_up
        if unknown & used_by(second.calls):
            raise ExportError(f"it uses what its first call computed; {_ASSIGN}")
        if not second.is_settled and _outline(second) != _outline(Trace().record(function)):
            raise ExportError(f"it does different work on each call; {_ASSIGN}")
        return second

    def restore(self, traces: list[Trace]) -> None:
        """Puts the tensors back, and computes the lazy ones that the traces use."""
        for tensor, (uop, grad) in self._saved.items():
            tensor.uop, tensor.grad = uop, grad
        originals = {root: base.flatten() for root, base in self._lazy.items()}
        for tensor in live_tensors():
            if tensor not in self._saved:
                tensor.uop = tensor.uop.substitute(originals, walk=True)
        lists = [self._set_up, *(trace.calls for trace in traces)]
        used = used_by(call for calls in lists for call in calls)
        computed = _compute({root: base for root, base in self._lazy.items() if root in used})
        for calls in lists:
            calls[:] = [_redirected(call, computed) for call in calls]
        run(self._set_up)


def _is_lazy(base: UOp) -> bool:
    if base.op is Ops.BUFFER or base.is_virtual or not can_compute(base.device):
        return False
    return base.shape == base.max_shape and 0 not in base.shape


def _compute(lazy: dict[UOp, UOp]) -> dict[UOp, Region]:
    tensors = [Tensor(base) for base in lazy.values()]
    if tensors:
        Tensor.realize(*tensors)
    # tinygrad leaves a copy of a transposed file lazy, even when asked to realize it.
    dense = [tensor if _is_view(tensor.uop) else tensor.clone().realize() for tensor in tensors]
    return {root: Region.of(tensor.uop) for root, tensor in zip(lazy, dense, strict=True)}


def _is_view(realized: UOp) -> bool:
    while realized.op in (*GroupOp.Movement, Ops.BITCAST, Ops.CONTIGUOUS, Ops.DETACH):
        realized = realized.src[0]
    return realized.op is Ops.BUFFER


def _redirected(call: Call, computed: dict[UOp, Region]) -> Call:
    def redirect(region: Region) -> Region:
        if not (real := computed.get(region.root)):
            return region
        return replace(region, root=real.root, offset=real.offset + region.offset)

    return Call(call.ast, tuple(map(redirect, call.regions)))


def _held() -> set[UOp]:
    graph = UOp.sink(*(tensor.uop for tensor in live_tensors())).toposort()
    return {u for u in graph if u.op is Ops.BUFFER}


def _set_up(first: Trace, second: Trace | None, held: set[UOp]) -> tuple[list[Call], set[UOp]]:
    """The calls that initialize the buffers that `first` left behind, and the buffers they cannot.

    A buffer's set-up is the writes that the second call does not repeat, or with no second call,
    its first write.
    """
    kept = {root for root in written_by(first.calls) & held if first.made(root)}
    unknown = {port.root for port in first.inputs.values()}
    left: Counter[UOp] = Counter()
    for root in kept:
        writes = _writes(first, root)
        again = _writes(second, root) if second else writes[1:]
        left[root] = len(writes) - len(again)
        if left[root] <= 0 and writes != again:
            unknown.add(root)
    possible = []
    for call in first.calls:
        if all(left[r] > 0 if r in kept else first.made(r) for r in call.written):
            left.subtract(call.written)
            if call.variables or call.roots & unknown:
                unknown |= call.written
            else:
                possible.append(call)
        elif call.variables or call.roots & unknown:
            unknown |= {root for root in call.written - kept if first.made(root)}
    return leading_to(possible, kept - unknown), unknown


def _writes(trace: Trace, root: UOp) -> list[UOp]:
    return [call.ast for call in trace.calls if root in call.written]


def _outline(trace: Trace) -> list[object]:
    """What two calls have in common if one can stand for the other."""

    def is_earlier(root: UOp) -> bool:
        return bool(root.arg.slot < trace.first_slot)

    return [(call.ast, [r for r in call.regions if is_earlier(r.root)]) for call in trace.calls]
