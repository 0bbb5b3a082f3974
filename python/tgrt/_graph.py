"""Graphs: commands that are recorded once, with parameters, and replayed in one call."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_uint32, c_void_p
from typing import Any, NoReturn

from . import _abi, _packer
from . import _constants as tg
from ._arguments import Placeholder, convert
from ._base_device import BaseDevice, DeviceObject
from ._buffer import Buffer
from ._library import call, create, failure, lib
from ._object import handle_of
from ._queue import Commands, Queue
from ._signature import Param, is_bfloat16, readable_dtypes

_replay = lib["tg_graph_launch"]
_INT64 = Param("", "", "int", 8)
# Marks a scalar's use in a range, an expression or a grid. These need an integer of any size.
_INTEGER = Param("", "", "integer", 0)


def _operator(op: int, doc: str | None = None, *, reflected: bool = False) -> Any:
    def apply(self: Scalar, other: Scalar | int) -> Scalar:
        return self._recorder._expression(op, *((other, self) if reflected else (self, other)))

    apply.__doc__ = doc
    return apply


class Scalar(Placeholder):
    """A number that is passed to, or computed at, each replay of a graph.

    `Recorder.scalar` makes one. An integer scalar supports `+ - * // % << >>` with Python's
    rounding, in 64 bits. It has no value while recording, so comparing or testing it raises
    `TypeError`.
    """

    def __init__(self, recorder: Recorder, index: int) -> None:
        self._recorder, self._index = recorder, index

    def within(self, least: int, most: int) -> Scalar:
        """Makes a replay fail unless the value is in `least..most`, inclusive. Returns `self`."""
        call(lib.tg_graph_range, self._recorder._handle, self._index, least, most)
        self._recorder._note_launch((_INTEGER,), [self])
        return self

    __add__ = __radd__ = _operator(tg.OP_ADD)
    __mul__ = __rmul__ = _operator(tg.OP_MULTIPLY)
    __sub__, __rsub__ = _operator(tg.OP_SUBTRACT), _operator(tg.OP_SUBTRACT, reflected=True)
    __lshift__ = _operator(tg.OP_SHIFT_LEFT)
    __rlshift__ = _operator(tg.OP_SHIFT_LEFT, reflected=True)
    __rshift__ = _operator(tg.OP_SHIFT_RIGHT)
    __rrshift__ = _operator(tg.OP_SHIFT_RIGHT, reflected=True)
    min = _operator(tg.OP_MIN, "Returns the smaller of this scalar and `other`.")
    max = _operator(tg.OP_MAX, "Returns the larger of this scalar and `other`.")
    quotient = _operator(tg.OP_DIVIDE, "Divides as C's `/` does, rounding towards zero.")
    remainder = _operator(tg.OP_MODULO, "Returns the remainder as C's `%` does.")

    def __neg__(self) -> Scalar:
        return self._recorder._expression(tg.OP_SUBTRACT, 0, self)

    def __mod__(self, other: Scalar | int) -> Any:
        return (self.remainder(other) + other).remainder(other)

    def __floordiv__(self, other: Scalar | int) -> Any:
        return (self - self % other).quotient(other)

    def __rmod__(self, other: int) -> Any:
        return self._recorder._expression(tg.OP_ADD, other, 0) % self

    def __rfloordiv__(self, other: int) -> Any:
        return self._recorder._expression(tg.OP_ADD, other, 0) // self

    def _refuse(self, *others: object) -> NoReturn:
        raise TypeError(
            "a graph's scalar has no value until a replay, so it cannot be tested, compared or "
            "looked up; decide in the kernel, or use its min and max"
        )

    # Hashing is refused too: otherwise `scalar in {0}` would be False without comparing anything.
    __bool__ = __hash__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


class Recorder(Commands):
    """Records launches, copies and fills into a graph. `Device.record` makes one.

    Pass it to a kernel as `queue`. `buffer` and `scalar` each add a parameter to the graph, and a
    replay takes the parameters' values in that order.
    """

    _records = True

    def __init__(self, handle: int, device: BaseDevice) -> None:
        super().__init__(handle, device)
        # For each graph parameter, the kernel parameters that it was passed to.
        self._uses: list[list[Param]] = []
        self._buffers: set[int] = set()
        # How many parameters libtgrt expects. It never learns of unused scalars at the end.
        self._used = 0

    def buffer(self, nbytes: int) -> Buffer:
        """Adds a graph parameter that takes a buffer of at least `nbytes`."""
        index = len(self._uses)
        handle = create(lib.tg_graph_buffer, self._handle, index, nbytes)
        buffer = Buffer(handle, self._device, nbytes)
        buffer._uses = []
        self._uses.append(buffer._uses)
        self._buffers.add(index)
        self._used = index + 1
        return buffer

    def scalar(self) -> Scalar:
        """Adds a graph parameter that takes a number, typed by the kernels that it is passed to."""
        self._uses.append([])
        return Scalar(self, len(self._uses) - 1)

    def end(self) -> Graph:
        """Finishes recording, closes the recorder, and returns the graph."""
        handle = create(lib.tg_graph_end, self._handle)
        self._owned = False
        params = tuple(
            (_buffer_param if index in self._buffers else _scalar_param)(uses)
            for index, uses in enumerate(self._uses)
        )
        return Graph(handle, self._device, params, self._used)

    def _mark_used(self, scalar: Scalar) -> bool:
        """Marks `scalar` as used. Returns True for a graph parameter, False for an expression."""
        is_parameter = scalar._index < len(self._uses)
        if is_parameter:
            self._used = max(self._used, scalar._index + 1)
        return is_parameter

    def _expression(self, op: int, *operands: Scalar | int) -> Scalar:
        self._check_placeholders(operands)
        args = [
            _abi.tg_arg.from_buffer_copy(
                convert(_INT64, value if isinstance(value, Scalar) else operator.index(value), [])
            )
            for value in operands
        ]
        index = c_uint32()
        call(lib.tg_graph_expr, self._handle, op, *args, byref(index))
        self._note_launch((_INTEGER, _INTEGER), operands)
        return Scalar(self, index.value)

    def _check_placeholders(self, values: Sequence[Any]) -> None:
        if any(isinstance(value, Scalar) and value._recorder is not self for value in values):
            raise ValueError("the scalar belongs to another recorder")

    def _note_launch(self, params: tuple[Param, ...] | None, args: Sequence[Any]) -> None:
        """Remembers the type of each use. Values in `args` beyond `params` are grid sizes."""
        for position, value in enumerate(args):
            param = None if params is None else (*params[position : position + 1], _INTEGER)[0]
            if isinstance(value, Scalar) and self._mark_used(value):
                _add_use(self._uses[value._index], param)
            elif isinstance(value, Buffer):
                # An array's own dtype takes precedence over the dtypes that the kernel accepts.
                _add_use(value._uses, _narrowed(value._dtype, param) or param)

    def _note_copy(self, dst: Buffer, src: Buffer) -> None:
        for buffer in dst, src:
            _add_use(buffer._uses, _narrowed(dst._dtype or src._dtype, None))


def _add_use(uses: list[Param] | None, param: Param | None) -> None:
    if uses is not None and param and param not in uses:
        uses.append(param)


def _narrowed(dtype: str | None, param: Param | None) -> Param | None:
    """Returns `param` narrowed to accept only arrays of `dtype`, or None if `dtype` is None."""
    named = param or Param("", "", "buffer", 8)
    return named._replace(kind="buffer", dtypes=(dtype,)) if dtype else None


def _buffer_param(uses: list[Param]) -> Param:
    """Returns a parameter that accepts only the dtypes that every use of the buffer accepts."""
    typed = [use for use in uses if readable_dtypes(use)]
    if not typed:
        return Param("", "", "buffer", 8)
    dtypes = tuple(name for name in typed[0].dtypes if all(name in use.dtypes for use in typed))
    return typed[0]._replace(kind="buffer" if dtypes else "untyped buffer", dtypes=dtypes)


def _scalar_param(uses: list[Param]) -> Param:
    """Returns the type that all of a scalar's uses agree on, or int64 if they differ."""
    sized = [use for use in uses if use.size]
    typed = [use for use in sized if use.kind != "bytes"] or sized
    if len({(use.kind, use.size, is_bfloat16(use)) for use in typed}) != 1:
        return _INT64
    is_integer = typed[0].kind == "bytes" and _INTEGER in uses
    return typed[0]._replace(kind="integer") if is_integer else typed[0]


class Graph(DeviceObject):
    """Recorded commands, made by `Recorder.end`. Call it to queue a replay."""

    _free = lib.tg_graph_free

    def __init__(
        self, handle: int, device: BaseDevice, params: tuple[Param, ...], used: int
    ) -> None:
        super().__init__(handle)
        self._device: BaseDevice = device
        self._params = params
        self._pack: _packer.Packer = _packer.no_fast_path
        self._pointer, self._count = c_void_p.from_param(handle), c_size_t.from_param(used)

    def __call__(self, *params: Any, queue: Queue | None = None) -> None:
        """Queues a replay with a value for each parameter, by default on the default queue."""
        packed = self._pack(params)
        if packed is None:
            keep: list[object] = []
            packed, self._pack = _packer.pack_checked("the graph", self._params, params, keep)
        pointer = None if queue is None else c_void_p(handle_of(queue, Queue))
        if status := _replay(pointer, self._pointer, packed, self._count):
            raise failure(status)
