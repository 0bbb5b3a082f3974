"""Random expressions and memory accesses in OpenCL C, whose results the language fully defines.

Expressions have no side effects. Arithmetic that could overflow is unsigned, floating-point
operations are correctly rounded ones, and no result depends on the width of size_t.
"""

import random
from typing import NamedTuple

BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
BITS |= {f"u{name}": bits for name, bits in BITS.items()} | {"float": 32, "double": 64}
INTEGERS = [name for name in BITS if name not in ("float", "double")]
# Any 16-bit index into the input is in bounds, for elements of up to 16 bytes.
INPUT_BYTES, MAX_ITEMS = 1 << 20, 1024
PLANES, PLANE_BYTES = 3, 4 * MAX_ITEMS * 16


class Type(NamedTuple):
    element: str
    lanes: int = 1

    def __str__(self):
        return f"{self.element}{self.lanes if self.lanes > 1 else ''}"

    @property
    def is_float(self):
        return self.element not in INTEGERS

    @property
    def nbytes(self):
        return BITS[self.element] // 8 * (self.lanes + (self.lanes == 3))

    @property
    def unsigned(self):
        return Type("u" + self.element.removeprefix("u"), self.lanes)


UINT, ULONG, FLOAT = Type("uint"), Type("ulong"), Type("float")
SCALARS = [*map(Type, BITS), UINT, UINT, Type("int"), Type("int"), FLOAT]
VECTORS = [Type(name, lanes) for name in ("uchar", "short", "int", "float") for lanes in (2, 3, 4)]
VECTORS += [Type("ulong", 2), Type("double", 2), Type("char", 16), Type("ushort", 8)]
# The scalar and the vector types that a kernel's variables may have.
ANY_TYPES = tuple(SCALARS), tuple(VECTORS)
INTEGER_TYPES = tuple(tuple(type for type in types if not type.is_float) for types in ANY_TYPES)


class Place(NamedTuple):
    """An lvalue. Its address may be invalid where `guard` is false."""

    text: str
    type: Type
    guard: str = ""


def convert(text, old, new):
    """Converts between types with the same number of lanes."""
    if old == new:
        return text
    if old.is_float and not new.is_float:
        return f"convert_{new}_sat(tidy({text}))"
    return f"({new})({text})" if new.lanes == 1 else f"convert_{new}({text})"


def digest(text, type):
    """A ulong that depends on all of a value."""
    if type.lanes > 1:
        parts = (digest(f"{text}.s{i:x}", Type(type.element)) for i in range(type.lanes))
        return " + ".join(f"{2 * i + 1} * {part}" for i, part in enumerate(parts))
    if type.is_float:
        return f"(ulong)as_{'uint' if type == FLOAT else 'ulong'}(tidy({text}))"
    return f"(ulong){text}"


class Values:
    """Writes expressions over one kernel's variables.

    A method's `uniform` is a list of uint expressions that are the same for all work-items. With
    `varying=False`, the result is made from those alone.
    """

    def __init__(self, seed, types):
        self.scalars, self.vectors = types
        self.random = random.Random(seed)
        self.pick, self.number = self.random.choice, self.random.randrange
        self.ids = ["gx", "gx", "gid", "gid", "gy"]
        self.variables = [Place(f"v{i}", self.any_type()) for i in range(6)]
        self.arrays = [(f"a{i}", self.any_type(), self.pick([2, 3, 5, 8, 17])) for i in range(2)]
        self.planes = [(self.any_type(), self.number(8), self.index_type()) for _ in range(PLANES)]
        self.cell_type = None
        # Most kernels leave some features out, so that no feature always hides another.
        self.memories = ["input", "input", "input", "plane"]
        self.memories += self.random.sample(["array", "array", "record", "overlay", "either"], 2)

    def chance(self, probability):
        return self.random.random() < probability

    def any_type(self):
        return self.pick(self.vectors if self.chance(0.25) else self.scalars)

    def index_type(self):
        return self.pick(["int", "uint", "long", "ulong", "size_t", "short", "ushort"])

    def value(self, type, uniform, varying=True, size=2):
        varying = varying and self.chance(0.85)
        if size == 0:
            return self.leaf(type, uniform, varying)

        def operand(of=type):
            return self.value(of, uniform, varying, self.number(size))

        match self.number(10):
            case 0:
                test = self.test(uniform, varying, size - 1)
                return f"({type})({test} ? {operand()} : {operand()})"
            case 1 | 2 | 3:
                return self.read(self.place(uniform, varying, size - 1), type)
            case 4 if type.lanes > 1:
                return f"({operand()} < {operand()} ? {operand()} : {operand()})"
            case 4 if varying and self.chance(0.3):
                if type.is_float:
                    turned = f"turn({operand(Type('float', 4))}, {operand(Type('char'))}).y"
                    return convert(turned, FLOAT, type)
                return f"({type})churn({operand(UINT)}, {operand(Type('uchar'))})"
            case 4 if not type.is_float:
                return f"({type})({self.test(uniform, varying, size - 1)})"
        operation = self.float_operation if type.is_float else self.integer_operation
        return operation(type, operand(), operand())

    def float_operation(self, type, a, b):
        if self.chance(0.6):
            return f"({a} {self.pick('+-*')} {b})"
        unary = self.pick(["fabs", "floor", "trunc", "rint", "-"])
        return self.pick([f"fmin({a}, {b})", f"fma({a}, {b}, ({type})3)", f"({unary}({a}))"])

    def integer_operation(self, type, a, b):
        wide = type.unsigned if type.lanes > 1 or type.nbytes == 8 else UINT
        match self.number(8):
            case 0:
                name = self.pick(["min", "max", "rotate", "add_sat", "hadd", "mul_hi"])
                return f"{name}({a}, {b})"
            case 1:
                return f"({type})({a} {self.pick(['>>', '&', '|', '^'])} {b})"
            case 2:
                by = f"({type}){self.pick([2, 3, 7, 16])}"
                return f"({type})({a} {self.pick(['/', '%', '>>'])} {by})"
            case 3 if self.chance(0.4):
                return f"{self.pick(['clz', 'popcount'])}({a})"
        a, b = convert(a, type, wide), convert(b, type, wide)
        return convert(f"({a} {self.pick(['+', '+', '-', '*', '^', '<<'])} {b})", wide, type)

    def leaf(self, type, uniform, varying):
        if varying and self.chance(0.6):
            return self.read(self.pick(self.variables), type)
        if type.lanes > 1 and self.chance(0.7):
            parts = [self.leaf(Type(type.element), uniform, varying) for _ in range(2)]
            return f"({type})({', '.join(self.pick(parts) for _ in range(type.lanes))})"
        if varying:
            # Each of these but the first wraps around between two neighbouring work-items.
            id = f"(uint){self.pick(self.ids)}"
            wraps = [f"{id} + almost", f"(int)({id} + almost / 2)", f"(char)({id} + 123)"]
            text = self.pick([id, id, *wraps])
        else:
            text = self.pick([*uniform, *uniform, self.number(-9, 99), self.number(1 << 31)])
        return f"({type})(({type.element})({text}))" if type.lanes > 1 else f"({type})({text})"

    def read(self, place, type):
        """The place's value, made into any other type."""
        text, old = place.text, place.type
        if old.lanes > 1 and (old.lanes != type.lanes or self.chance(0.5)):
            lanes = "".join(f"{self.number(old.lanes):x}" for _ in range(type.lanes))
            text, old = f"{text}.s{lanes}", Type(old.element, type.lanes)
        text = convert(text, old, Type(type.element, old.lanes))
        text = text if old.lanes == type.lanes else f"({type})({text})"
        return f"({type})({place.guard} ? {text} : ({type})1)" if place.guard else text

    def test(self, uniform, varying, size=1):
        if size and self.chance(0.3):
            a, b = (self.test(uniform, varying and self.chance(0.8), size - 1) for _ in range(2))
            return f"({a} {self.pick(['&&', '||'])} {b})"
        relation = self.pick(["<", "<=", ">", ">=", "!=", "=="])
        match self.number(4):
            case 0 if varying:
                return f"((uint){self.pick(self.ids)} {relation} {self.below(20, uniform, False)})"
            case 1:
                type = self.pick(self.scalars)
                a, b = (self.value(type, uniform, varying, size) for _ in range(2))
                return f"({a} {relation} {b})"
        return f"({self.below(3, uniform, varying, size)} {self.pick(['!=', '!=', '=='])} 0)"

    def below(self, limit, uniform, varying, size=0):
        return f"({self.value(UINT, uniform, varying, size)} % {limit})"

    def place(self, uniform, varying, size, writable=False):
        """Only one work-item can reach a writable place."""

        def index(limit):
            text = self.below(limit, uniform, varying and self.chance(0.6), size)
            return f"({self.pick(INTEGERS)}){text}"

        kinds = self.memories + ["cells"] * bool(self.cell_type) * 2 if varying else ["input"]
        match self.pick([kind for kind in kinds if not writable or kind not in ("input", "cells")]):
            case "input" if self.chance(0.1):
                return Place(f"TABLE[{index(8)}]", Type("short"))
            case "input":
                return self.input(uniform, varying, size)
            case "plane":
                return self.plane(self.number(PLANES), index(3))
            case "cells":
                at = self.pick(["lid", "size - 1 - lid", "(lid + 1) % size", "lid / 2", "0"])
                at = self.below("size", uniform, True, size) if self.chance(0.3) else at
                if self.chance(0.2):
                    return Place("cells[lid - 2]", self.cell_type, "lid >= 2")
                return Place(f"cells[{at}]", self.cell_type)
            case "record":
                fields = {"tag": Type("uchar"), f"parts[{index(3)}]": Type("short")}
                fields |= {"wide": ULONG} | (
                    {"pair": Type("float", 2)} if FLOAT in self.scalars else {}
                )
                field = self.pick(list(fields))
                return Place(f"records[{index(2)}].{field}", fields[field])
            case "overlay":
                views = {"longs": "ulong", "ints": "uint", "shorts": "ushort", "bytes": "uchar"}
                view, element = self.pick(list(views.items()))
                return Place(f"overlay.{view}[{index(128 // BITS[element])}]", Type(element))
            case "either":
                test = self.test(uniform, varying, 0)
                return Place(f"({test} ? words : others + 1)[{index(4)}]", UINT)
        name, type, length = self.pick(self.arrays)
        return Place(f"{name}[{index(length)}]", type)

    def input(self, uniform, varying, size):
        """An element of a read-only buffer, which on the CPU lies between unmapped pages."""
        type, kind = self.any_type(), self.index_type()
        buffer = {"float": "floats", "double": "doubles"}.get(type.element, "bytes")
        base, count = f"((global const {type} *){buffer})", INPUT_BYTES // type.nbytes
        small = f"({kind}){self.below(9, uniform, False)}"
        if not varying:
            return Place(f"{base}[{small}]", type)
        name, step = self.pick(self.ids), self.pick([2, 3, 4, 5, 8, small])
        id, wrapping = f"({kind}){name}", f"((uint){name} + almost)"
        limit = self.pick([5, 8, 16, 100, "(u % 13 + 1)"])
        if self.chance(0.25):
            past, test = f"{name} + {count - self.number(1, 40)}", self.test(uniform, True, 0)
            at, guard = self.pick(
                [
                    (past, f"{past} < {count}"),
                    (f"(int){name} - 3", f"{name} >= 3"),
                    (wrapping, f"{wrapping} < {count}"),
                    (f"13 - (long){name}", f"{name} <= 13"),
                    (f"{name} + ({test} ? 0 : 1 << 27)", test),
                    ("almost", f"{name} > almost"),
                    ("(u & 1) << 27", f"{name} % 4 + 1 > (u & 1) * 4"),
                ]
            )
            return Place(f"{base}[{at}]", type, guard)
        if type.lanes > 1 and self.chance(0.3):
            elements = f"(global const {type.element} *){buffer} + {small}"
            return Place(f"vload{type.lanes}({id}, {elements})", type)
        choices = [
            *[id, f"{id} + {small}", f"{id} * {step} + {small}", f"{MAX_ITEMS} - {id}"] * 2,
            f"({kind})gy * {small} + ({kind})gx",
            f"({kind})gx * {small} + ({kind})gy",
            f"clamp((int){name} + (int){small} - 6, 0, (int){limit})",
            f"min((uint){name}, (uint){limit})",
            f"({id} + {small}) {self.pick('%/&^|')} {limit}",
            f"{wrapping} {self.pick('%&')} {limit}",
            f"{wrapping} >> 17",
            f"(uchar)({id} + 245 + {small})",
            f"(char)({id} + 117 + {small}) + 128",
            f"(ushort)({name} + 65525 + {small})",
            f"(short)({name} + 32757 + {small}) + 32768",
            *[f"({kind}){self.below(30000, uniform, True, size)}"] * 3,
        ]
        return Place(f"{base}[{self.pick(choices)}]", type)

    def plane(self, number, slot):
        """One of this work-item's three elements of a part of the output."""
        type, layout, kind = self.planes[number]
        id, n = f"({kind})gid", f"({kind})n"
        at = [
            id,
            f"{slot} * {n} + {id}",
            f"{id} * 3 + {slot}",
            f"{n} - 1 - {id}",
            f"({id} + u % 50) % {n}",
            f"((uint)gid + almost) & {MAX_ITEMS - 1}",
            f"{id} * 389 % {MAX_ITEMS}",
            "(uint)gid + almost",
        ][layout]
        base = f"((global {type} *)(planes + {number * PLANE_BYTES}))"
        return Place(f"{base}[{at}]", type, f"{at} < n" if layout == 7 else "")
