"""Turns tinygrad's symbolic integers into libtgrt's expressions, for a graph or for a bundle."""

import functools
from collections.abc import Callable
from typing import Any

from tinygrad.dtype import dtypes
from tinygrad.uop.ops import Ops, UOp

from .. import _constants as tg

_DIRECT = {
    Ops.ADD: tg.OP_ADD,
    Ops.SUB: tg.OP_SUBTRACT,
    Ops.MUL: tg.OP_MULTIPLY,
    Ops.CDIV: tg.OP_DIVIDE,
    Ops.CMOD: tg.OP_MODULO,
    Ops.SHL: tg.OP_SHIFT_LEFT,
    Ops.SHR: tg.OP_SHIFT_RIGHT,
    Ops.MAX: tg.OP_MAX,
}


class Translator:
    """A callable that translates an integer or a UOp into an operand.

    `variable(uop)` must return the operand for the variable named `uop.expr`. `expression(op, a,
    b)` must return the operand for a `TG_OP_` applied to two operands. Constants become plain
    integers, and each UOp is translated only once.
    """

    def __init__(
        self, variable: Callable[[UOp], Any], expression: Callable[[int, Any, Any], Any]
    ) -> None:
        self._variable, self._expression = variable, expression
        self._done: dict[UOp, Any] = {}

    def __call__(self, value: int | UOp) -> Any:
        if not isinstance(value, UOp):
            return value
        if value not in self._done:
            self._done[value] = self._translate(value)
        return self._done[value]

    def _translate(self, value: UOp) -> Any:
        if value.op is Ops.PARAM or value.is_variable:
            return self._variable(value)
        if value.is_bound_var:
            return self(value.src[0])
        if not dtypes.is_float(value.dtype):
            if value.vmin == value.vmax:
                return int(value.vmin)
            if (result := self._combine(value, *map(self, value.src))) is not None:
                return result
        raise NotImplementedError(f"libtgrt has no expression for {value.op} in {value.render()}")

    def _combine(self, value: UOp, a: Any = None, b: Any = None, c: Any = None) -> Any:
        """Applies `value.op`, or returns None if it is unsupported. Booleans are 0 or 1."""
        op, apply = value.op, self._expression
        add, subtract, multiply = (
            functools.partial(apply, code) for code in (tg.OP_ADD, tg.OP_SUBTRACT, tg.OP_MULTIPLY)
        )
        is_bool = value.dtype == dtypes.bool
        match op:
            case Ops.CAST:
                return self._differ(a, 0) if is_bool else a
            case Ops.NEG:
                return subtract(0, a)
            case Ops.MULACC:
                return add(multiply(a, b), c)
            case Ops.FLOORMOD:
                return self._floor_modulo(a, b)
            case Ops.FLOORDIV:
                return apply(tg.OP_DIVIDE, subtract(a, self._floor_modulo(a, b)), b)
            case Ops.CMPLT:
                return self._less(a, b)
            case Ops.CMPNE:
                return self._differ(a, b)
            case Ops.CMPEQ:
                return subtract(1, self._differ(a, b))
            case Ops.WHERE:
                return add(c, multiply(a, subtract(b, c)))
            case Ops.AND if is_bool:
                return multiply(a, b)
            case Ops.OR | Ops.ADD if is_bool:
                return apply(tg.OP_MAX, a, b)
            case Ops.XOR if is_bool:
                return self._differ(a, b)
            case Ops.XOR if isinstance(b, int) and b == -1:
                return subtract(-1, a)
            case Ops.AND if isinstance(b, int) and b >= 0 and b & (b + 1) == 0:
                return self._floor_modulo(a, b + 1)
        return apply(_DIRECT[op], a, b) if op in _DIRECT else None

    def _floor_modulo(self, a: Any, b: Any) -> Any:
        apply = self._expression
        return apply(tg.OP_MODULO, apply(tg.OP_ADD, apply(tg.OP_MODULO, a, b), b), b)

    def _less(self, a: Any, b: Any) -> Any:
        apply = self._expression
        return apply(tg.OP_MIN, apply(tg.OP_MAX, apply(tg.OP_SUBTRACT, b, a), 0), 1)

    def _differ(self, a: Any, b: Any) -> Any:
        return self._expression(tg.OP_ADD, self._less(a, b), self._less(b, a))
