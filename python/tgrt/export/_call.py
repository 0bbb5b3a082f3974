"""The table of ONNX's operators, and what an operator's function is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._errors import ExportError
from ._lengths import Length, Symbolic
from ._nodes import Array, Node, Value


class Call(NamedTuple):
    """One operator with the values of its inputs."""

    op: str
    inputs: list[Value | None]
    attributes: dict[str, Any]
    output_count: int
    opset: int

    def value(self, position: int = 0) -> Value:
        value = self.optional(position)
        if value is None:
            raise ExportError(f"its input {position} is missing")
        return value

    def values(self) -> list[Value]:
        return [value for value in self.inputs if value is not None]

    def optional(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def known(self, position: int) -> Array:
        """Returns an input that may depend on lengths, but not on the values of tensors."""
        value = self.value(position)
        if isinstance(value, Node):
            raise ExportError(f"its input {position} must not depend on the model's input values")
        return value

    def lengths(self, position: int, attribute: str = "", default: Any = ()) -> list[Length]:
        """Returns a list that newer opsets give as an input, and older ones as an attribute."""
        if self.optional(position) is None:
            return list(self.get(attribute, default))
        return [x if isinstance(x, Symbolic) else int(x) for x in self.known(position).flat]

    def numbers(self, position: int, attribute: str = "", default: Any = ()) -> list[int]:
        return constant(self.lengths(position, attribute, default))

    def axis(self, default: int) -> int:
        return int(self.get("axis", default)) % max(self.value().ndim, 1)


def constant(lengths: Sequence[Length]) -> list[int]:
    numbers = [length for length in lengths if isinstance(length, int)]
    if len(numbers) < len(lengths):
        raise ExportError("it is not supported along a dynamic axis; fix that axis's length")
    return numbers


Function = Callable[[Call], Value | list[Value]]
OPERATORS: dict[str, Function] = {}


def operator(*names: str) -> Callable[[Function], Function]:
    """Registers the function that expresses these operators as nodes."""

    def register(function: Function) -> Function:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return register
