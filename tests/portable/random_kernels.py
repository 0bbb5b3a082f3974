"""Random kernels with barriers, each as OpenCL C and as a Python generator that means the same.

All arithmetic is on 32-bit unsigned integers, and no kernel has a race.
"""

import random

VARIABLES = ["a", "b", "c", "d"]

HELPERS = """
__attribute__((noinline)) uint pass_on(local uint *cells, uint value, uint i, uint n) {
    cells[i] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = cells[(i + 1) % n];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.c, self.python, self.depth, self.loops = [], [], 1, 0

    def line(self, c, python=None):
        self.c.append(c)
        self.python.append("    " * self.depth + (python or c.rstrip(";")))

    def assign(self, target, value):
        self.line(f"{target} = {value};", f"{target} = ({value}) & 0xFFFFFFFF")

    def expression(self, names, size=2):
        if size == 0:
            return self.random.choice([*names, *names, str(self.random.randrange(1, 99))])
        left, right = (self.expression(names, self.random.randrange(size)) for _ in range(2))
        return f"(({left} {self.random.choice('+-*^|')} {right}) & 65535)"

    def block(self, c, python, body):
        self.line(c + " {", python + ":")
        self.depth += 1
        body()
        self.depth -= 1
        self.c.append("}")

    def statements(self, uniform, converged, budget):
        for _ in range(self.random.randint(1, 3)):
            self.statement(uniform, converged, budget)

    def statement(self, uniform, converged, budget):
        """`uniform` lists the variables equal in all work-items. `converged`: all reach here."""
        anything = [*uniform, *VARIABLES, "i"]
        kinds = ["assign", "private"] + ["exchange", "helper", "broadcast", "count"] * converged
        kind = self.random.choice(kinds + ["loop", "loop", "branch", "branch"] * (budget > 0))
        target, value = self.random.choice(VARIABLES), self.expression(anything)
        if kind == "assign":
            self.assign(target, value)
        elif kind == "private":
            self.assign(f"own[{self.expression(anything)} % 5]", value)
            self.assign(target, f"own[{self.expression(anything)} % 5]")
        elif kind == "count":
            self.assign("u", self.expression(uniform))
        elif kind == "helper":
            self.c.append(f"{target} = pass_on(given, {value}, i, n);")
            for step in [f"given[i] = {value}", "yield", f"{target} = given[(i + 1) % n]", "yield"]:
                self.python.append("    " * self.depth + step)
        elif kind in ("exchange", "broadcast"):
            self.exchange(kind, uniform, target, value)
        else:
            self.control(kind, uniform, converged, budget)

    def exchange(self, kind, uniform, target, value):
        self.assign("cells[i + 3]", value)
        self.line("barrier(CLK_LOCAL_MEM_FENCE);", "yield")
        if kind == "exchange":
            self.assign(target, f"cells[3 + {self.expression([*VARIABLES, 'i'])} % n]")
        else:
            self.assign(self.random.choice(["u", target]), "cells[3]")
        self.line("barrier(CLK_LOCAL_MEM_FENCE);", "yield")

    def control(self, kind, uniform, converged, budget):
        stays_converged = converged and self.random.random() < 0.6
        # The same for all items, which the compiler cannot know.
        hidden = ["same"] * (self.random.random() < 0.15)
        names = uniform + hidden if stays_converged else [*uniform, *VARIABLES, "i"]
        if kind == "branch":
            test = f"({self.expression(names)} % 3 != 0)"
            for head in [(f"if {test}", f"if {test}"), ("else", "else")]:
                self.block(*head, lambda: self.statements(uniform, stays_converged, budget - 1))
            return
        self.loops += 1
        turn, limit = f"t{self.loops}", f"({self.expression(names)} % 4)"

        def body():
            self.statements(
                [*uniform, turn] if stays_converged else uniform, stays_converged, budget - 1
            )
            test = f"({self.expression([*names, turn])} % 5 == 0)"
            self.block(f"if {test}", f"if {test}", lambda: self.line("break;"))

        self.block(
            f"for (uint {turn} = 0, end = {limit}; {turn} < end; {turn}++)",
            f"for {turn} in range({limit})",
            body,
        )


def kernel(seed):
    """The source of a kernel called k<seed>, and a function that gives its output."""
    writer = Writer(seed)
    for _ in range(2):
        writer.statements(["u", "n", "group"], True, 3)
    result = "a + 3 * b + 5 * c + 7 * d + u"
    source = f"""
kernel void k{seed}(global uint *out, global const uint *zeros, local uint *given, uint u) {{
    local uint cells[1027];
    uint n = get_local_size(0) * get_local_size(1), group = get_group_id(0);
    uint i = get_local_id(1) * get_local_size(0) + get_local_id(0), same = zeros[i] + u;
    uint a = i, b = u, c = 1, d = group, own[5] = {{1, 2, 3, 4, 5}};
    {" ".join(writer.c)}
    out[group * n + i] = {result};
}}"""
    scope = {}
    lines = [
        "def item(out, cells, given, u, n, group, i):",
        "    same, a, b, c, d, own = u, i, u, 1, group, [1, 2, 3, 4, 5]",
        *writer.python,
        f"    out[group * n + i] = ({result}) & 0xFFFFFFFF",
        "    yield",
    ]
    exec("\n".join(lines), scope)

    def run(groups, n, u):
        out = [0] * (groups * n)
        for group in range(groups):
            cells, given = [0] * (n + 3), [0] * n
            for _ in zip(
                *(scope["item"](out, cells, given, u, n, group, i) for i in range(n)), strict=True
            ):
                pass
        return out

    return source, run
