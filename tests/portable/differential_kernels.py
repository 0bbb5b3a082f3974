"""Random race-free kernels with divergent control flow, private memory, atomics and barriers.

Each line is a whole statement or a brace, so deleting lines keeps a kernel free of races.
"""

import math
from pathlib import Path
from typing import NamedTuple

from differential_values import ANY_TYPES, INTEGERS, MAX_ITEMS, UINT, ULONG, Type, Values, digest

PRELUDE = (Path(__file__).parent / "kernels/differential.cl").read_text()
# Each operation has its own four counters, since different operations do not commute.
ATOMICS = ["add", "sub", "min", "max", "and", "or", "xor"]
TICKETS = 4 * len(ATOMICS)
COUNTERS, RESULTS = TICKETS + 8, 8
LOCAL_SIZES = {
    1: [(1,), (3,), (8,), (13,), (16,), (24,), (33,), (64,), (100,), (256,)],
    2: [(1, 9), (2, 8), (4, 4), (7, 3), (8, 8), (16, 4), (19, 2), (32, 2)],
    3: [(1, 1, 5), (2, 3, 4), (4, 4, 4), (5, 3, 2), (8, 2, 2), (16, 1, 3), (17, 2, 2)],
}


class Kernel(NamedTuple):
    """`grids` has pairs of group counts and local sizes. With no local size, it counts items."""

    name: str
    source: str
    grids: list


class Scope(NamedTuple):
    """Where a statement goes. If `converged`, the whole group gets there, so a barrier may too.

    `jumps` are the statements that may leave. In a scope that is not converged, `uniform` also has
    loop counters that are only the same for the work-items still in the loop.
    """

    uniform: list
    converged: bool
    jumps: list
    depth: int

    def inner(self, converged):
        jumps = self.jumps if converged == self.converged else []
        return Scope(self.uniform, converged, jumps, self.depth + 1)

    def with_jumps(self, *jumps):
        return self._replace(jumps=[*self.jumps, *jumps])


class Writer(Values):
    def __init__(self, seed, types):
        super().__init__(seed, types)
        self.lines, self.names, self.budget = [], 0, 0
        self.has_tallies = False

    def line(self, scope, text):
        self.lines.append("    " * (scope.depth + 1) + text)

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def block(self, scope, head, inner, tail="}"):
        self.line(scope, head + " {")
        self.statements(inner)
        self.line(scope, tail)

    def statements(self, scope):
        for _ in range(self.number(1, 4)):
            self.statement(scope)

    def statement(self, scope):
        self.budget -= 1
        kinds = [self.assign] * 3 + [self.store] * 3 + [self.observe] * 2
        kinds += [self.divide, self.atomic, self.call]
        kinds += [self.jump] * 4 * bool(scope.jumps) + [self.synchronise] * 5 * scope.converged
        if self.budget > 0 and scope.depth < 4:
            kinds += [self.branch, self.loop] * 4 + [self.switch, self.goto, self.entered_loop]
        self.pick(kinds)(scope)

    def assign(self, scope):
        text, type, _ = self.pick(self.variables)
        if type.lanes > 1 and self.chance(0.5):
            lanes = self.random.sample(range(type.lanes), self.number(1, 3))
            text += ".s" + "".join(f"{lane:x}" for lane in lanes)
            type = Type(type.element, len(lanes))
        self.line(scope, f"{text} = {self.value(type, scope.uniform, self.chance(0.8))};")

    def store(self, scope):
        text, type, guard = self.place(scope.uniform, True, 1, writable=True)
        value = self.value(type, scope.uniform)
        is_output = text.startswith("((global")
        value = f"tidy({value})" if is_output and type.is_float else value
        statement = f"{text} = {value};"
        # Assigning three lanes leaves the memory of the fourth undefined.
        if is_output and type.lanes == 3:
            statement = f"vstore3({value}, 0, (global {type.element} *)&{text});"
        self.line(scope, f"if ({guard}) {statement}" if guard else statement)

    def observe(self, scope):
        self.line(scope, f"h = h * 31 + {self.value(UINT, scope.uniform)};")

    def divide(self, scope):
        """The work-items that skip the division have a divisor of 0 or -1."""
        type = Type(self.pick(INTEGERS))
        divisor = f"{self.below(5, scope.uniform, self.chance(0.7))} - {int(type != type.unsigned)}"
        quotient = f"{self.value(type, scope.uniform, size=1)} {self.pick('/%')} d"
        test = self.pick(["d > 0", f"{self.test(scope.uniform, True, 0)} && d > 0"])
        self.line(scope, f"{{ {type} d = {divisor}; if ({test}) h += {quotient}; }}")

    def atomic(self, scope):
        base = "tallies" if self.has_tallies and self.chance(0.7) else "counters"
        value, at = self.value(UINT, scope.uniform, size=1), self.below(4, scope.uniform, True)
        at = self.pick([at, at, "1"])
        match self.number(10):
            case 0 | 1:
                # Who gets each ticket varies, but the set of tickets does not.
                ticket = f"uint t = atomic_inc({base} + {TICKETS} + {at});"
                text = f"{{ {ticket} atomic_add(counters, t * t); }}"
            case 2:
                text = f"add_by_exchange(counters + {at}, {value});"
            case 3:
                text = f"counters[{TICKETS + 4} + {at}] = 1;"
            case _:
                operation = self.pick(ATOMICS)
                text = (
                    f"atomic_{operation}({base} + {4 * ATOMICS.index(operation)} + {at}, {value});"
                )
        self.line(scope, text)

    def call(self, scope):
        value = self.value(UINT, scope.uniform, size=1)
        to, source = (f"records[{self.below(2, scope.uniform, True)}]" for _ in range(2))
        calls = [f"record_call(counters, {value});"]
        if "either" in self.memories:
            calls += [f"scatter(words, 4, {value});", f"scatter(others + 2, 3, {value});"]
        if "record" in self.memories:
            calls += [f"{to} = retag({source}, {value});", f"{to} = {source};"]
        self.line(scope, self.pick(calls))

    def synchronise(self, scope):
        barrier = "barrier(CLK_LOCAL_MEM_FENCE);"
        value = self.value(self.cell_type, scope.uniform)
        write = f"{{ {self.cell_type} t = {value}; {barrier} cells[lid] = t; {barrier} }}"
        halve = "if (lid < size / 2) cells[lid] = max(cells[lid], cells[lid + size / 2]);"
        first = self.read(self.variables[0]._replace(text="cells[0]", type=self.cell_type), UINT)
        choices = [write, write, f"w = {self.value(UINT, scope.uniform, False)};", f"w ^= {first};"]
        choices += [f"h += pass_on(given, {self.value(UINT, scope.uniform, size=1)}, lid, size);"]
        choices += [f"{barrier} {halve} {barrier}"] * (not self.cell_type.is_float)
        self.line(scope, self.pick(choices))

    def condition(self, scope):
        """Chooses whether a construct's control varies. Returns that, and the scope inside it."""
        varying = self.chance(0.45 if scope.converged else 0.7)
        return varying, scope.inner(scope.converged and not varying)

    def jump(self, scope):
        test = self.test(scope.uniform, not scope.converged and self.chance(0.8))
        jump = self.pick(scope.jumps)
        if jump == "return;":
            test += f" && {self.test(scope.uniform, not scope.converged, 0)}"
            jump = "{ out[gid] = ~h; return; }"
        self.line(scope, f"if ({test}) {jump}")

    def branch(self, scope):
        varying, inner = self.condition(scope)
        # `same` is uniform, but no compiler can know it.
        hidden = ["same"] * 4 * self.chance(0.1)
        test = self.test(scope.uniform + hidden, varying, 2 if self.chance(0.2) else 1)
        if varying and self.chance(0.2):
            test += f" {self.pick(['&&', '||'])} (h += 7) % 3"
        self.block(scope, f"if ({test})", inner)
        if self.chance(0.5):
            self.block(scope, "else", inner)

    def loop(self, scope):
        varying, inner = self.condition(scope)
        # A loop with a uniform limit may still have a divergent exit.
        inner = scope.inner(False) if self.chance(0.25) else inner
        i, kind = self.name("i"), self.pick(["int", "int", "uint", "uchar", "long", "size_t"])
        limit = f"({kind})({self.below(4, scope.uniform, varying, 1)} + {self.number(2)})"
        start = f"({kind})({self.pick(self.ids)} % 3)" if varying and self.chance(0.3) else 0
        inner = inner._replace(uniform=[*scope.uniform, *[f"(uint){i}"] * 3])
        inner = inner.with_jumps("break;", "continue;")
        self.line(scope, f"{kind} {i} = {start};")
        match self.number(6):
            case 0:
                self.block(scope, "do", inner, f"}} while (++{i} < {limit});")
            case 1:
                self.block(scope, f"while ({i}++ < {limit})", inner)
            case 2:
                self.block(scope, f"for (; {i} < {self.number(2, 6)}; {i}++)", inner)
            case _:
                self.block(scope, f"for (; {i} < {limit}; {i} += {self.pick([1, 1, 2])})", inner)
        if self.chance(0.6):
            self.line(scope, f"h = h * 3 + {i};")

    def switch(self, scope):
        varying, inner = self.condition(scope)
        self.line(scope, f"switch {self.below(5, scope.uniform, varying, 1)} {{")
        labels = [f"case {case}" for case in self.random.sample(range(5), 3)]
        for label in self.random.sample([*labels, "default"], 3):
            self.line(scope, f"{label}: {{")
            self.statement(inner.with_jumps("break;"))
            self.line(scope, self.pick(["} break;", "} break;", "}"]))
        self.line(scope, "}")

    def goto(self, scope):
        label, (_, inner) = self.name("label"), self.condition(scope)
        self.block(scope, "", inner.with_jumps(*[f"goto {label};"] * 3))
        if inner.converged or self.chance(0.5):
            return self.line(scope, f"{label}:;")
        # The jump enters the middle of a later branch.
        self.line(scope, f"if ({self.test(scope.uniform, True)}) {{")
        self.observe(inner)
        self.line(scope, f"{label}:;")
        self.statements(inner)
        return self.line(scope, "}")

    def entered_loop(self, scope):
        """A loop with a second entry, which some work-items jump forward or back to."""
        i, label, inner = self.name("i"), self.name("label"), scope.inner(False)
        jump = f"if ({self.test(scope.uniform, self.chance(0.8))}) goto {label};"
        self.line(scope, f"uint {i} = 0; {jump}")
        self.line(scope, f"for (; {i} < {self.below(4, scope.uniform, True)}; {i}++) {{")
        self.statement(inner.with_jumps("break;", "continue;"))
        self.line(scope, f"{label}:;")
        self.statement(inner.with_jumps("break;", "continue;"))
        self.line(scope, "}")
        if self.chance(0.5):
            self.line(scope, f"if (++{i} < 3 && {self.test(scope.uniform, True)}) goto {label};")

    def declare(self, scope, axes):
        def say(text):
            self.line(scope, text)

        def linear(what):
            text = f"get_{what}_id({axes - 1})"
            for axis in reversed(range(axes - 1)):
                text = f"({text}) * get_{what}_size({axis}) + get_{what}_id({axis})"
            return text

        def count(what):
            return " * ".join(f"get_{what}_size({axis})" for axis in range(axes))

        kind = self.pick(["int", "uint", "size_t"])
        say(f"const {kind} gx = get_global_id(0), gy = get_global_id(1), gid = {linear('global')};")
        say(f"const uint n = {count('global')}, same = u + (bytes[gid] * bytes[gid + 1] == 257);")
        if "lid" in self.ids:
            say(f"const {kind} lx = get_local_id(0), lid = {linear('local')};")
            say(f"const uint size = {count('local')}, group = get_group_id(0);")
        say("uint h = 1, w = u / 3;")
        for text, type, _ in self.variables:
            start = self.pick(["gid * 7 + 1", "gx", "u % 100", "3", "bytes[gid]"])
            say(f"{type} {text} = ({type})(({type.element})({start}));")
        for text, type, length in self.arrays:
            values = (self.leaf(type, ["u"], self.chance(0.3)) for _ in range(min(length, 4)))
            say(f"{type} {text}[{length}] = {{{', '.join(values)}}};")
        say("Record records[2] = {{1, {2, 3, 4}, gid, (float2)(5, 6)}};")
        say("Overlay overlay = {{0x0123456789abcdef, u}};")
        say("uint words[4] = {9, 8, 7, 6}, others[5] = {gid};")

    def phase(self, scope, budget):
        self.budget = budget
        while self.budget > 0:
            self.statement(scope)

    def with_barriers(self, scope):
        """Every work-item reaches the end of this part, so none misses a barrier."""
        barrier, type = "barrier(CLK_LOCAL_MEM_FENCE);", self.any_type()
        each = f"for (uint i = lid; i < {COUNTERS}; i += size)"
        cells = f"local {type} cells[256]; cells[lid] = {self.leaf(type, ['u'], True)};"
        tallies = f"local uint tallies[{COUNTERS}]; {each} tallies[i] = 1000;"
        self.line(scope, f"{cells} {tallies} {barrier}")
        self.cell_type, self.has_tallies = type, True
        converged = scope._replace(converged=True, jumps=[])
        self.phase(converged, 6)
        self.synchronise(converged)
        self.phase(converged, 6)
        self.has_tallies = False
        flush = "atomic_add(counters + i % 4, tallies[i] * (2 * i + 1));"
        self.line(scope, f"{barrier} {each} {flush}")

    def results(self, scope):
        for index, (text, type, _) in enumerate(self.variables):
            self.line(scope, f"out[{index + 2} * n + gid] = {digest(text, type)};")
        for _ in range(3):
            self.line(scope, f"h = h * 31 + {self.read(self.place(['u'], True, 0), ULONG)};")
        self.line(scope, "out[gid] = h, out[n + gid] = w;")

    def grid(self, local, is_free):
        groups = [self.number(1, 4) for _ in local]
        items = [count * size for count, size in zip(groups, local, strict=True)]
        if math.prod(items) > MAX_ITEMS:
            return self.grid(local, is_free)
        return (items, ()) if is_free and self.chance(0.4) else (groups, local)


def kernel(seed, types=ANY_TYPES):
    """Every other seed has barriers. One in four never asks about its group."""
    writer = Writer(seed, types)
    axes, has_barriers, uses_groups = writer.pick([1, 1, 2, 2, 3]), seed % 2, seed % 4
    writer.ids += ["lid", "lid", "lx"] if uses_groups else []
    scope = Scope(
        ["u", "u", "w", "n"] + ["size", "group"] * bool(uses_groups), False, ["return;"], 0
    )
    writer.declare(scope, axes)
    if has_barriers:
        writer.with_barriers(scope)
    writer.phase(scope, 5 if has_barriers else 16)
    writer.results(scope)
    sizes, required = writer.random.sample(LOCAL_SIZES[axes], 4), ""
    if writer.chance(0.15):
        sizes = sizes[:1] * 2
        required = f"__attribute__((reqd_work_group_size{(*sizes[0], 1, 1)[:3]})) "
    head = f"""\
kernel {required}void k{seed}(
    global ulong *out, global uchar *planes, global uint *counters, global const uchar *bytes,
    global const float *floats, global const double *doubles, local uint *given, uint u,
    uint almost) {{"""
    grids = [writer.grid(local, not uses_groups and not required) for local in sizes]
    return Kernel(f"k{seed}", "\n".join([head, *writer.lines, "}", ""]), grids)


def source_of(kernels):
    return "\n".join([PRELUDE, *(kernel.source for kernel in kernels)])
