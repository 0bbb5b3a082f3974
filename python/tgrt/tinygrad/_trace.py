"""Calls a function on empty inputs, and records its kernels and copies without running them."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from tinygrad import Context, Device, Tensor
from tinygrad.dtype import DType, strong_dtype
from tinygrad.engine.jit import _TinyJit
from tinygrad.engine.realize import capturing
from tinygrad.tensor import all_tensors
from tinygrad.uop.ops import Ops, UOp

from ._calls import Call, ExportError, Region, written_by


class Function:
    """A function to export, with an example of each input by keyword.

    An example is a Tensor or a bound Variable. Only a Tensor's dtype, shape and device matter, and
    only a Variable's range.
    """

    def __init__(self, fn: Callable[..., Any], /, **inputs: Tensor | UOp) -> None:
        for name, value in inputs.items():
            if not (isinstance(value, Tensor) or (isinstance(value, UOp) and value.is_bound_var)):
                raise TypeError(
                    f"input {name!r} must be a Tensor or a bound Variable, such as "
                    f'Variable("n", 1, 8).bind(3), not {type(value).__name__}; '
                    "fix any other argument with functools.partial"
                )
        self.fn = fn
        self.inputs = inputs


class Port(NamedTuple):
    """An input or output of a function. It covers the whole of the buffer `root`."""

    root: UOp
    dtype: DType
    shape: tuple[int, ...]

    @staticmethod
    def of(tensor: Tensor) -> Port:
        return Port(tensor.uop.base, tensor.dtype, tensor.uop.max_shape)


@dataclass
class Trace:
    """The record of one call of a function.

    `is_steady` means that the call neither created nor rebound a tensor that outlives it, so the
    next call would do the same work.
    """

    first_slot: int = field(default_factory=lambda: next(UOp.unique_num))
    calls: list[Call] = field(default_factory=list)
    inputs: dict[str, Port] = field(default_factory=dict)
    outputs: dict[str, Port] = field(default_factory=dict)
    variables: dict[str, UOp] = field(default_factory=dict)
    is_steady: bool = False

    def made(self, root: UOp) -> bool:
        """Whether this call created the buffer, so that it has no initial contents."""
        return bool(root.arg.slot > self.first_slot and root.realized is None)

    def add_linear(self, linear: UOp, values: dict[str, int]) -> None:
        """Records a schedule. While capturing, tinygrad calls this instead of running it."""
        self.calls += map(Call.of, linear.src)

    def record(self, function: Function) -> Trace:
        before = {tensor: tensor.uop for tensor in live_tensors()}
        with _recording(self):
            self._call(function, before)
        if _changed(before):
            gc.collect()
        self.is_steady = not _changed(before)
        self._name_variables(function)
        self._protect_inputs()
        return self

    def _call(self, function: Function, before: dict[Tensor, UOp]) -> None:
        inputs = {
            n: _empty_like(x) if isinstance(x, Tensor) else x for n, x in function.inputs.items()
        }
        self.inputs = {name: Port.of(x) for name, x in inputs.items() if isinstance(x, Tensor)}
        results = {name: _dense(x) for name, x in _named(function.fn(**inputs)).items()}
        # An assignment that no result depends on would otherwise never be scheduled.
        assigned = [tensor for tensor in _changed(before) if tensor.uop.base.op is Ops.AFTER]
        if wanted := [*results.values(), *assigned]:
            Tensor.realize(*wanted)
        for name, result in results.items():
            taken = [port.root for port in (*self.inputs.values(), *self.outputs.values())]
            root = result.uop.base
            is_whole = root.op is Ops.BUFFER and root.max_numel() == result.uop.max_numel()
            is_unshared = is_whole and self.made(root) and root not in taken
            self.outputs[name] = Port.of(result if is_unshared else _copy(result).realize())

    def _protect_inputs(self) -> None:
        """Makes the function assign to a copy of an input, because a run never changes inputs."""
        written = written_by(self.calls)
        for name, port in self.inputs.items():
            if port.root in written:
                given = port.root.empty_like().base
                copy = UOp(Ops.COPY, src=(given,), arg=given.device)
                self.calls.insert(0, Call(copy, (Region.of(port.root), Region.of(given))))
                self.inputs[name] = port._replace(root=given)

    def _name_variables(self, function: Function) -> None:
        """Names each variable after its keyword. One that is only in a shape keeps its own name."""
        given = {n: x.src[0] for n, x in function.inputs.items() if isinstance(x, UOp)}
        if len({variable.expr for variable in given.values()}) < len(given):
            raise ExportError("two inputs are Variables of the same name; give each its own")
        shapes = [x.shape for x in function.inputs.values() if isinstance(x, Tensor)]
        for length in (length for shape in shapes for length in shape if isinstance(length, UOp)):
            for variable in length.variables():
                if all(variable.expr != known.expr for known in given.values()):
                    given[variable.expr] = variable
        for name, variable in given.items():
            if variable.arg.multiple_of not in (None, 1):
                raise ExportError(f"a bundle cannot check multiple_of; multiply {name!r} instead")
        used = {variable.expr for call in self.calls for variable in call.variables}
        if unknown := used - {variable.expr for variable in given.values()}:
            raise ExportError(
                f"the Variable {min(unknown)!r} is not an input, so its value would be frozen; "
                "bind it outside the function and pass it by keyword"
            )
        self.variables = given


def live_tensors() -> list[Tensor]:
    return [tensor for reference in list(all_tensors) if (tensor := reference()) is not None]


def can_compute(device: object) -> bool:
    """Whether a device runs kernels, rather than only holding data on its way to one."""
    return isinstance(device, str) and not device.startswith(("DISK", "TINYFS", "NPY", "PYTHON"))


def _changed(before: dict[Tensor, UOp]) -> list[Tensor]:
    return [tensor for tensor in live_tensors() if before.get(tensor) is not tensor.uop]


def _empty_like(like: Tensor) -> Tensor:
    """Returns an empty tensor with room for the largest value of `like`'s symbolic shape."""
    device = like.device if can_compute(like.device) else Device.DEFAULT
    whole = Tensor.empty(like.uop.max_shape, dtype=strong_dtype(like.dtype), device=device)
    return whole.shrink_to(like.shape)


def _copy(source: Tensor) -> Tensor:
    blank = _empty_like(source)
    return blank.assign(source.cast(blank.dtype).to(blank.device))


def _dense(result: Tensor) -> Tensor:
    is_fixed = result.shape == result.uop.max_shape
    is_plain = is_fixed and can_compute(result.device) and not result.uop.is_virtual
    return result.contiguous() if is_plain else _copy(result)


def _named(returned: object) -> dict[str, Tensor]:
    if isinstance(returned, tuple | list):
        returned = {f"output_{index}": result for index, result in enumerate(returned)}
    elif not isinstance(returned, Mapping):
        returned = {} if returned is None else {"output": returned}
    for name, result in returned.items():
        if not isinstance(name, str) or not isinstance(result, Tensor):
            raise ExportError(
                f"the result {name!r} is of type {type(result).__name__}; return a Tensor, "
                "a tuple of them, a dict from names to them, or None"
            )
    return dict(returned)


@contextmanager
def _recording(trace: Trace) -> Iterator[None]:
    if capturing:
        raise ExportError("cannot export from inside a TinyJit or another export")
    # JIT=0 would still count the calls, and so break a TinyJit that has not captured yet.
    originals = _TinyJit.__call__, Tensor._buffer
    try:
        _TinyJit.__call__, Tensor._buffer = _call_unjitted, _refuse_to_read
        capturing.append(trace)
        with Context(CAPTURING=1):
            yield
    finally:
        capturing.clear()
        _TinyJit.__call__, Tensor._buffer = originals


def _call_unjitted(jit: _TinyJit[Any], /, *args: Any, **kwargs: Any) -> Any:
    if jit.fxn is None:
        raise ExportError("an unpickled TinyJit has only compiled kernels; export its function")
    return jit.fxn(*args, **kwargs)


def _refuse_to_read(tensor: Tensor) -> NoReturn:
    raise ExportError(
        "the function reads a tensor's data, as .numpy(), .item() and .tolist() do, which would "
        "freeze the value in the bundle; compute with the Tensor, or return it"
    )
