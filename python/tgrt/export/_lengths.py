"""Integers that depend on a model's dynamic axes.

Such an integer is a polynomial, so that two ways of computing the same length compare equal.
Arithmetic returns a plain `int` whenever the result is constant.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Variable:
    """The length of a dynamic axis. `number` names it in kernels."""

    number: int
    name: str
    low: int
    high: int


@dataclass(frozen=True)
class _Operation:
    """What a polynomial cannot express: "divide", "min" or "max"."""

    op: str
    a: Length
    b: Length


_Factor: TypeAlias = Variable | _Operation
_Term: TypeAlias = tuple[_Factor, ...]


@dataclass(frozen=True)
class Symbolic:
    """A sum of products of factors, each with a coefficient."""

    terms: tuple[tuple[_Term, int], ...]

    def __add__(self, other: Length) -> Length:
        return _sum([*self.terms, *_terms(other)])

    def __mul__(self, other: Length) -> Length:
        return _sum((a + b, m * n) for a, m in self.terms for b, n in _terms(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Length:
        return self * -1

    def __sub__(self, other: Length) -> Length:
        return self + -other

    def __rsub__(self, other: Length) -> Length:
        return -self + other

    def __floordiv__(self, other: Length) -> Length:
        return _divide(self, other)

    def __rfloordiv__(self, other: Length) -> Length:
        return _divide(other, self)

    def __str__(self) -> str:
        """Returns the C expression."""
        return fold(self, str, lambda variable: f"v{variable.number}", _in_c)


Length: TypeAlias = int | Symbolic
Shape: TypeAlias = tuple[Length, ...]

_C_FORMS = {
    "add": "({} + {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "min": "smaller({}, {})",
    "max": "larger({}, {})",
}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "add": lambda a, b: a + b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a // max(b, 1),
    "min": min,
    "max": max,
}


def _in_c(op: str, a: str, b: str) -> str:
    return _C_FORMS[op].format(a, b)


def of(factor: _Factor) -> Symbolic:
    return Symbolic((((factor,), 1),))


def _terms(length: Length) -> tuple[tuple[_Term, int], ...]:
    return length.terms if isinstance(length, Symbolic) else (((), int(length)),)


def _sum(terms: Iterable[tuple[_Term, int]]) -> Length:
    total: dict[_Term, int] = {}
    for factors, coefficient in terms:
        term = tuple(sorted(factors, key=repr))
        total[term] = total.get(term, 0) + coefficient
    kept = sorted(((term, n) for term, n in total.items() if n), key=repr)
    return Symbolic(tuple(kept)) if any(term for term, _ in kept) else total.get((), 0)


def _without(term: _Term, divisor: _Term) -> _Term | None:
    missing = Counter(divisor) - Counter(term)
    return None if missing else tuple((Counter(term) - Counter(divisor)).elements())


def _exact_quotient(a: Length, b: Length) -> Length | None:
    """Long division of polynomials."""

    def leading(length: Length) -> tuple[_Term, int]:
        return max(_terms(length), key=lambda term: (len(term[0]), list(map(repr, term[0]))))

    quotient: Length = 0
    divisor, scale = leading(b)
    while a != 0:
        term, coefficient = leading(a)
        if (left := _without(term, divisor)) is None or coefficient % scale:
            return None
        step = _sum([(left, coefficient // scale)])
        quotient, a = quotient + step, a - step * b
    return quotient


def _divide(a: Length, b: Length) -> Length:
    """Rounds down. `b` is positive, and no factor is negative."""
    if (exact := _exact_quotient(a, b)) is not None:
        return exact
    (divisor, scale), *others = _terms(b)
    if others or scale <= 0:
        return of(_Operation("divide", a, b))
    whole, rest = [], []
    for term, coefficient in _terms(a):
        if (left := _without(term, divisor)) is not None:
            whole.append((left, coefficient // scale))
            coefficient %= scale
        rest.append((term, coefficient))
    remainder = _sum(rest)
    if bounds(remainder)[0] < 0:
        return of(_Operation("divide", a, b))
    if largest(remainder) < bounds(b)[0]:
        return _sum(whole)
    return _sum(whole) + of(_Operation("divide", remainder, b))


def fold(
    length: Length,
    number: Callable[[int], T],
    variable: Callable[[Variable], T],
    combine: Callable[[str, T, T], T],
) -> T:
    """Rebuilds a length from its numbers and variables, with the operations of a bundle."""

    def factor_of(factor: _Factor) -> T:
        if isinstance(factor, Variable):
            return variable(factor)
        a, b = (fold(each, number, variable, combine) for each in (factor.a, factor.b))
        return combine(factor.op, a, b)

    def chain(op: str, parts: list[T]) -> T:
        return parts[0] if len(parts) == 1 else combine(op, chain(op, parts[:-1]), parts[-1])

    def term_of(term: _Term, n: int) -> T:
        return chain(
            "multiply", [*map(factor_of, term), *([number(n)] if n != 1 or not term else [])]
        )

    return chain("add", [term_of(term, n) for term, n in _terms(length)])


def evaluate(length: Length, values: Mapping[Variable, int]) -> int:
    return fold(length, int, values.__getitem__, lambda op, a, b: _FUNCTIONS[op](a, b))


def bounds(length: Length) -> tuple[int, int]:
    """Returns a range that holds every value of the length."""

    def combine(op: str, a: tuple[int, int], b: tuple[int, int]) -> tuple[int, int]:
        corners = [_FUNCTIONS[op](x, y) for x in a for y in b]
        return min(corners), max(corners)

    return fold(length, lambda n: (n, n), lambda v: (v.low, v.high), combine)


def largest(length: Length) -> int:
    return bounds(length)[1]


def minimum(a: Length, b: Length) -> Length:
    low, high = bounds(a - b)
    return a if high <= 0 else b if low >= 0 else of(_Operation("min", a, b))


def maximum(a: Length, b: Length) -> Length:
    low, high = bounds(a - b)
    return a if low >= 0 else b if high <= 0 else of(_Operation("max", a, b))


def divide_up(a: Length, b: Length) -> Length:
    return (a + b - 1) // b


def product(lengths: Iterable[Length]) -> Length:
    return math.prod(lengths)
