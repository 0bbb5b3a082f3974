"""Completes the kernels that work a row at a time: arithmetic, reductions, norms and softmax."""

from __future__ import annotations

import numpy as np

from ._kernel import Kernel, Launch, split_index
from ._lengths import Length, divide_up, largest, maximum, minimum, product
from ._memory import View
from ._nodes import AlongRows, Reduce
from ._tensors import TYPES, literal

# The elements that make a group worth handing to another thread, and the most groups of rows.
_GROUP_ELEMENTS, _MAX_GROUPS = 16384, 64
_COMPUTE_PARAMETERS = "Index row, Index first, Index count, Value *restrict values"

# Whether a reduction starts from the type's lowest or highest value, or else its first value; and
# how it takes in an element x. For an index, that is the condition for a new best element.
REDUCTIONS = {
    "sum": ("0", "total + x"),
    "product": ("1", "total * x"),
    "max": ("lowest", "x > total || x != x ? x : total"),
    "min": ("highest", "x < total || x != x ? x : total"),
    "argmax": ("lowest", "x > total"),
    "argmin": ("highest", "x < total"),
    "argmax_last": ("lowest", "x >= total"),
    "argmin_last": ("highest", "x <= total"),
}
# The header that each needs, and the statement that sets `values` from the row `in`.
ROW_FUNCTIONS = {
    "softmax": ("softmax.h", "softmax_row(values, in, count, false);"),
    "log_softmax": ("softmax.h", "softmax_row(values, in, count, true);"),
    "layer_norm": (
        "../normalise.h",
        "normalise(TGK_LAYER_NORM, values, in, count, 0, 0, EPSILON);",
    ),
    "rms_norm": ("../normalise.h", "normalise(TGK_RMS_NORM, values, in, count, 0, 0, EPSILON);"),
    "cumulative_sum": (
        "start.h",
        "for (Index j = 0; j < count; j++) values[j] = in[j] + (j ? values[j - 1] : 0);",
    ),
}


def launch_rows(
    kernel: Kernel, out: View, order: list[int], cost: Length = 1, whole_rows: bool = False
) -> Launch:
    """Ends a kernel that has `compute`. `cost` is how many elements each result reads."""
    rows = product(out.shape[axis] for axis in order[:-1])
    columns = out.shape[order[-1]] if order else 1
    piece = divide_up(max(largest(columns), 1), 16) * 16
    if not whole_rows:
        piece = minimum(piece, max(_GROUP_ELEMENTS // max(largest(cost), 1) // 16 * 16, 256))
    is_one_piece = largest(piece) >= largest(columns)
    kernel.define(ROWS=rows, COLUMNS=columns, PIECE=piece, ONE_PIECE=int(is_one_piece))
    kernel.include("by_rows.h")
    wanted = rows * (columns if is_one_piece else piece) * cost // _GROUP_ELEMENTS
    groups = maximum(1, minimum(minimum(wanted, _MAX_GROUPS), rows))
    return kernel.launch(out.storage, [groups], [groups, divide_up(columns, piece)])


def launch_map(kernel: Kernel, out: View, order: list[int]) -> Launch:
    kernel.function("void", "compute", _COMPUTE_PARAMETERS)
    return launch_rows(kernel, out, order)


def launch_scatter(kernel: Kernel, out: View, positions: View, updates: View) -> Launch:
    to = kernel.element(out, [kernel.element(positions, ["row"]), "first + j"])
    copy = f"{to} = {kernel.element(updates, ['row', 'first + j'])};"
    kernel.declare("typedef char Value;")
    kernel.function(
        "void", "finish", _COMPUTE_PARAMETERS, "for (Index j = 0; j < count; j++)", copy
    )
    return launch_map(kernel, out._replace(shape=updates.shape), [0, 1])


def launch_along_rows(kernel: Kernel, node: AlongRows, source: View, out: View) -> Launch:
    order, (header, statement) = list(range(node.ndim)), ROW_FUNCTIONS[node.op]
    start = kernel.element(source, [*split_index("row", node.shape, order[:-1]).values(), "0"])
    kernel.include(header)
    kernel.define(EPSILON=literal(node.epsilon))
    kernel.function(
        "void", "compute", _COMPUTE_PARAMETERS, f"const Value *in = &{start};", statement
    )
    return launch_rows(kernel, out, order, cost=2, whole_rows=True)


def _first_value(name: str, source: View) -> str:
    dtype = source.storage.dtype
    if name not in ("lowest", "highest"):
        return name
    if dtype.kind in "iu":
        return literal(np.iinfo(dtype).min if name == "lowest" else np.iinfo(dtype).max, dtype)
    lowest, highest = ("-INFINITE", "INFINITE") if dtype.kind == "f" else ("0", "1")
    return lowest if name == "lowest" else highest


def launch_reduce(
    kernel: Kernel, node: Reduce, source: View, out: View, order: list[int]
) -> Launch:
    """The loop along the source's innermost axis goes innermost, so that it vectorises."""
    index = split_index("row", node.shape, order[:-1]) | dict.fromkeys(order[-1:], "first + j")
    index |= {axis: f"r{axis}" for axis in node.axes}
    reduced = [axis for axis in source.order if axis in node.axes]
    loops = " ".join(f"for (Index r{a} = 0; r{a} < {source.shape[a]}; r{a}++)" for a in reduced)
    kind, (start, step) = TYPES[source.storage.dtype][0], REDUCTIONS[node.op]
    start, columns = _first_value(start, source), "for (Index j = 0; j < count; j++)"
    x = f"const {kind} x = {kernel.element(source, [index[axis] for axis in range(node.ndim)])};"
    if node.op.startswith("arg"):
        body = f"{columns} {{ {kind} total = {start}; values[j] = 0; {loops} {{ {x}"
        body += f" if ({step}) total = x, values[j] = r{reduced[0]}; }} }}"
    elif order and source.strides[order[-1]] == 1 and order[-1] not in reduced:
        body = f"{columns} values[j] = {start}; {loops} {columns}"
        body += f" {{ {x} const Value total = values[j]; values[j] = {step}; }}"
    else:
        body = f"{columns} {{ Value total = {start}; {loops} {{ {x} total = {step}; }}"
        body += " values[j] = total; }"
    kernel.function(
        "void", "compute", _COMPUTE_PARAMETERS, "#pragma clang fp reassociate(on)", body
    )
    return launch_rows(kernel, out, order, cost=product(source.shape[axis] for axis in reduced))
