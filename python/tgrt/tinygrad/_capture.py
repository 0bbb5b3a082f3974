"""Separates the work that a function does on every call from its one-time initialization.

Tracing runs no kernels, so the model's state keeps its value. While tracing, each lazy tensor is
replaced by an empty placeholder, so that the work that computes it is not recorded as part of the
function. Afterwards the caller's tensors are restored.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from tinygrad import Tensor
from tinygrad.uop.ops import GroupOp, Ops, UOp

from ._calls import Call, ExportError, Region, needed_for, run, used_by, written_by
from ._trace import Function, Trace, can_compute, live_tensors

_STATE_ADVICE = (
    "make each piece of state with .clone().realize(), and change it only with .assign()"
)


def capture(functions: Mapping[str, Function]) -> dict[str, Trace]:
    """Traces each function. On return, the existing buffers that the traces use are computed."""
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
    """A snapshot of every live tensor. There is no way to ask which of them a function uses."""

    def __init__(self) -> None:
        self._saved = {tensor: (tensor.uop, tensor.grad) for tensor in live_tensors()}
        # The calls that initialize tensors which a function creates on its first call, such as a KV
        # cache.
        self._initializers: list[Call] = []
        placeholders: dict[UOp, UOp] = {}
        for tensor in self._saved:
            if _is_lazy(base := tensor.uop.base):
                if base not in placeholders:
                    placeholders[base] = base.empty_like()
                tensor.uop = tensor.uop.substitute({base: placeholders[base]}, walk=True)
        self._lazy = {placeholder.base: base for base, placeholder in placeholders.items()}

    def trace(self, function: Function) -> Trace:
        """Returns a trace of a steady-state call, calling the function up to three times."""
        first, second = Trace(), None
        try:
            if first.record(function).is_steady:
                return first
            second = Trace().record(function)
        finally:
            if not first.is_steady:
                initializers, unknown = _find_initializers(first, second, _live_buffers())
                self._initializers += initializers
        if unknown & used_by(second.calls):
            raise ExportError(f"it uses a value that its first call computed; {_STATE_ADVICE}")
        if not second.is_steady and _fingerprint(second) != _fingerprint(Trace().record(function)):
            raise ExportError(f"it does different work on each call; {_STATE_ADVICE}")
        return second

    def restore(self, traces: list[Trace]) -> None:
        """Restores the saved tensors, and computes the lazy tensors that the traces use."""
        for tensor, (uop, grad) in self._saved.items():
            tensor.uop, tensor.grad = uop, grad
        originals = {root: base.flatten() for root, base in self._lazy.items()}
        for tensor in live_tensors():
            if tensor not in self._saved:
                tensor.uop = tensor.uop.substitute(originals, walk=True)
        lists = [self._initializers, *(trace.calls for trace in traces)]
        used = used_by(call for calls in lists for call in calls)
        computed = _compute({root: base for root, base in self._lazy.items() if root in used})
        for calls in lists:
            calls[:] = [_redirected(call, computed) for call in calls]
        run(self._initializers)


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


def _live_buffers() -> set[UOp]:
    """Returns the buffers that live tensors refer to."""
    graph = UOp.sink(*(tensor.uop for tensor in live_tensors())).toposort()
    return {u for u in graph if u.op is Ops.BUFFER}


def _find_initializers(
    first: Trace, second: Trace | None, held: set[UOp]
) -> tuple[list[Call], set[UOp]]:
    """Finds how to initialize the buffers that the first call created and the model still holds.

    A buffer is initialized by the writes that the second call does not repeat or, if there was no
    second call, by its first write. Returns those calls, and the buffers whose initial value is
    unknown because it depends on an input or a variable.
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
    return needed_for(possible, kept - unknown), unknown


def _writes(trace: Trace, root: UOp) -> list[UOp]:
    return [call.ast for call in trace.calls if root in call.written]


def _fingerprint(trace: Trace) -> list[object]:
    """Returns a value that is equal for two traces if they do the same work."""

    def is_earlier(root: UOp) -> bool:
        return bool(root.arg.slot < trace.first_slot)

    return [(call.ast, [r for r in call.regions if is_earlier(r.root)]) for call in trace.calls]
