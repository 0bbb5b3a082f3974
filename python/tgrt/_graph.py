"""Recording commands once, with parameters, and replaying them in one call."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_uint32, c_void_p
from typing import TYPE_CHECKING, Any, NoReturn

from . import _abi, _packing
from . import _constants as tg
from ._arguments import Param, Placeholder, convert, is_bfloat16, readable_dtypes
from ._buffer import Buffer
from ._library import call, create, failure, lib
from ._object import Object, handle_of
from ._queue import Commands, Queue

if TYPE_CHECKING:
    from ._device import Device

_replay = lib["tg_graph_launch"]
_INT64 = Param("", "", "int", 8)
# The use of a scalar in a range, an expression or a grid, which gives it no size.
_INTEGER = Param("", "", "integer", 0)


def _operator(op: int, *, reflected: bool = False) -> Any:
    def apply(self: Scalar, other: Scalar | int) -> Scalar:
        return self._recorder._expression(op, *((other, self) if reflected else (self, other)))

    return apply


class Scalar(Placeholder):
    """A number that each replay gives or computes. Integers have Python's arithmetic in 64 bits."""

    def __init__(self, recorder: Recorder, index: int) -> None:
        self._recorder, self._index = recorder, index

    def within(self, least: int, most: int) -> Scalar:
        """Refuses any replay in which it is outside this inclusive range, and returns it."""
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
    min, max = _operator(tg.OP_MIN), _operator(tg.OP_MAX)
    # C's `/` and `%`, which round towards zero.
    quotient, remainder = _operator(tg.OP_DIVIDE), _operator(tg.OP_MODULO)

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

    # With a hash, a lookup in a set or a dict would miss without ever comparing.
    __bool__ = __hash__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


class Recorder(Commands):
    """Records launches, copies and fills. Parameters are numbered in the order of their making."""

    _records = True

    def __init__(self, handle: int, device: Device) -> None:
        super().__init__(handle, device)
        # For each parameter, the kernel parameters that take it.
        self._uses: list[list[Param]] = []
        self._buffers: set[int] = set()
        # The library knows of no parameter past the last that is used.
        self._used = 0

    def buffer(self, nbytes: int) -> Buffer:
        """The next parameter: a buffer of at least `nbytes`."""
        index = len(self._uses)
        handle = create(lib.tg_graph_buffer, self._handle, index, nbytes)
        buffer = Buffer(handle, self.device, nbytes)
        buffer._uses = []
        self._uses.append(buffer._uses)
        self._buffers.add(index)
        self._used = index + 1
        return buffer

    def scalar(self) -> Scalar:
        """The next parameter: a number, whose type is that of the kernel parameters it goes to."""
        self._uses.append([])
        return Scalar(self, len(self._uses) - 1)

    def end(self) -> Graph:
        handle = create(lib.tg_graph_end, self._handle)
        self._owned = False
        params = tuple(
            (_buffer_param if index in self._buffers else _scalar_param)(uses)
            for index, uses in enumerate(self._uses)
        )
        return Graph(handle, self.device, params, self._used)

    def _use(self, scalar: Scalar) -> bool:
        """Notes that the library has seen it, and says whether it is a parameter."""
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
        """Any of `args` past the `params` are the sizes of a grid."""
        for position, value in enumerate(args):
            param = None if params is None else (*params[position : position + 1], _INTEGER)[0]
            if isinstance(value, Scalar) and self._use(value):
                _note(self._uses[value._index], param)
            elif isinstance(value, Buffer):
                # The dtype that it was given comes before those that the kernel could read.
                _note(value._uses, _holding(value._dtype, param) or param)

    def _note_copy(self, dst: Buffer, src: Buffer) -> None:
        for buffer in dst, src:
            _note(buffer._uses, _holding(dst._dtype or src._dtype, None))


def _note(uses: list[Param] | None, param: Param | None) -> None:
    if uses is not None and param and param not in uses:
        uses.append(param)


def _holding(dtype: str | None, param: Param | None) -> Param | None:
    """`param`, or a nameless one, as a buffer of just `dtype`."""
    named = param or Param("", "", "buffer", 8)
    return named._replace(kind="buffer", dtypes=(dtype,)) if dtype else None


def _buffer_param(uses: list[Param]) -> Param:
    """A parameter that takes only the arrays which every use of the buffer can read."""
    typed = [use for use in uses if readable_dtypes(use)]
    if not typed:
        return Param("", "", "buffer", 8)
    dtypes = tuple(name for name in typed[0].dtypes if all(name in use.dtypes for use in typed))
    return typed[0]._replace(kind="buffer" if dtypes else "untyped buffer", dtypes=dtypes)


def _scalar_param(uses: list[Param]) -> Param:
    """The type of the kernel parameters that take a scalar if they agree, and else 64 bits."""
    sized = [use for use in uses if use.size]
    typed = [use for use in sized if use.kind != "bytes"] or sized
    if len({(use.kind, use.size, is_bfloat16(use)) for use in typed}) != 1:
        return _INT64
    is_integer = typed[0].kind == "bytes" and _INTEGER in uses
    return typed[0]._replace(kind="integer") if is_integer else typed[0]


class Graph(Object):
    """Recorded commands. Calling it with a value for each parameter queues a replay."""

    _free = lib.tg_graph_free

    def __init__(self, handle: int, device: Device, params: tuple[Param, ...], used: int) -> None:
        super().__init__(handle)
        self.device = device
        self._params = params
        self._pack: _packing.Packer = _packing.unprepared
        self._pointer, self._count = c_void_p.from_param(handle), c_size_t.from_param(used)

    def __call__(self, *params: Any, queue: Queue | None = None) -> None:
        packed = self._pack(params)
        if packed is None:
            keep: list[object] = []
            packed, self._pack = _packing.pack_slowly("the graph", self._params, params, keep)
        pointer = None if queue is None else c_void_p(handle_of(queue, Queue))
        if status := _replay(pointer, self._pointer, packed, self._count):
            raise failure(status)
