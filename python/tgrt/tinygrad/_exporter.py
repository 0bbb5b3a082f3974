"""Exports tinygrad functions as a bundle: capture, plan, render, and write the manifest."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tinygrad import Tensor
from tinygrad.uop.ops import UOp

from .. import _constants as tg
from .._bundle import Bundle
from .._library import StrPath
from ._calls import Call, written_by
from ._capture import capture
from ._launch import GROUP, Launch
from ._layout import Layout
from ._planner import plan
from ._symbolic import Translator
from ._targets import Target
from ._trace import Function, Trace

_OPS = {code: name[3:].lower() for name, code in vars(tg).items() if name.startswith("OP_")}
# Maps each kernel's AST to its module's index and its launch description.
_Kernels = dict[UOp, tuple[int, Launch]]


def export(fn: Callable[..., Any], path: StrPath, /, **keywords: Any) -> None:
    """Writes `fn` to the bundle file `path`, as the function "main".

    Give an example of each input by keyword, as for `Function`. The keywords `target`,
    `keep_source` and `names` are the options of `export_bundle`, unless the value is a Tensor or a
    Variable: such a value is always an input.

    A single result is named "output", a tuple gives "output_0", "output_1" and so on, and a dict
    gives its keys. Raises `ExportError` if the function cannot be exported.
    """
    options = {
        name: keywords.pop(name)
        for name in ("target", "keep_source", "names")
        if name in keywords and not isinstance(keywords[name], Tensor | UOp)
    }
    export_bundle(path, {"main": Function(fn, **keywords)}, **options)


def export_bundle(
    path: StrPath,
    functions: Mapping[str, Function],
    *,
    target: str | Sequence[str] | None = None,
    keep_source: bool = True,
    names: Mapping[str, Tensor] | None = None,
) -> None:
    """Writes several named functions, which share weights and state, to the bundle file `path`.

    `target` is a device's name, or one or more compile targets with the best first. The default is
    TGRT_DEVICE.

    `keep_source` stores the kernels' source, so that a machine which none of the stored binaries
    suits can compile it.

    `names` gives names to the weights and state tensors, as `get_state_dict(model)` returns them.

    Raises `ExportError` if a function cannot be exported, and then leaves `path` unchanged.
    """
    if not isinstance(functions, Mapping) or not functions:
        raise TypeError("functions must be a dict from one or more names to Functions")
    for name, function in functions.items():
        if not isinstance(function, Function):
            raise TypeError(f"{name!r} must be a Function(fn, **inputs), not {function!r}")
    chosen = Target(target, keep_source)
    traces = capture(functions)
    state = {root for trace in traces.values() for root in _state_of(trace)}
    plans = [plan(trace, state) for trace in traces.values()]

    layout = Layout()
    variables = [layout.add_ports(index, trace) for index, trace in enumerate(traces.values())]
    layout.add_arena(plans)
    layout.add_weights_and_state(plans, state, names or {})
    calls = [[call.aligned(layout.starts) for call in each.calls] for each in plans]

    asts = dict.fromkeys(call.ast for each in calls for call in each if not call.is_copy)
    modules, kernels = _modules(list(asts), chosen, keep_source, layout)
    described = [
        {"name": name, **_body(function_calls, function_variables, kernels, layout)}
        for name, function_calls, function_variables in zip(traces, calls, variables, strict=True)
    ]
    manifest = {"modules": modules, "tensors": layout.tensors, "functions": described}
    Bundle.write(path, manifest, layout.blobs)


def _state_of(trace: Trace) -> set[UOp]:
    return {root for root in written_by(trace.calls) if not trace.made(root)}


def _modules(
    asts: list[UOp], target: Target, keep_source: bool, layout: Layout
) -> tuple[list[dict[str, Any]], _Kernels]:
    """Compiles one module for each distinct source. Different kernels can have the same name."""
    sources: dict[str, int] = {}
    kernels = {
        ast: (sources.setdefault(source, len(sources)), launch)
        for ast, (source, launch) in zip(asts, target.render(asts), strict=True)
    }
    modules = []
    for source, binaries in zip(sources, target.compile(list(sources)), strict=True):
        kept = (
            {"source": layout.add_blob(source.encode()), "options": target.options}
            if keep_source
            else {}
        )
        modules.append({"binaries": list(map(layout.add_blob, binaries)), **kept})
    return modules, kernels


def _body(
    calls: list[Call], variables: dict[str, int], kernels: _Kernels, layout: Layout
) -> dict[str, Any]:
    expressions: list[tuple[str, Any, Any]] = []

    def expression(op: int, a: Any, b: Any) -> dict[str, int]:
        expressions.append((_OPS[op], a, b))
        return {"expression": len(expressions) - 1}

    translate = Translator(lambda variable: {"variable": variables[variable.expr]}, expression)
    commands = [
        _copy_command(call, layout)
        if call.is_copy
        else _launch_command(call, *kernels[call.ast], layout, translate)
        for call in calls
    ]
    return {"expressions": expressions, "commands": commands}


def _copy_command(call: Call, layout: Layout) -> dict[str, Any]:
    to, source = call.regions
    return {"copy": {"to": layout.place(to), "from": layout.place(source), "size": to.nbytes}}


def _launch_command(
    call: Call, module: int, launch: Launch, layout: Layout, translate: Translator
) -> dict[str, Any]:
    def scalar(value: Any) -> dict[str, Any]:
        if value is GROUP:
            return {"group_id": 0}
        return {"i64" if value.dtype.itemsize == 8 else "i32": translate(value)}

    buffers = [{"tensor": layout.place(call.regions[slot])} for slot in launch.buffers]
    return {
        "launch": {
            "module": module,
            "entry": launch.entry,
            "groups": list(map(translate, launch.groups)),
            "local": list(map(translate, launch.local)),
            "args": [*buffers, *map(scalar, launch.scalars)],
        }
    }
