"""Exports an ONNX model as a bundle for the CPU. `python -m tgrt.export` is the command."""

from __future__ import annotations

import importlib.util
import platform
from collections.abc import Callable, Sequence
from pathlib import Path

from .._library import StrPath
from ._errors import ExportError

if not importlib.util.find_spec("onnx"):
    raise ImportError("tgrt.export needs the onnx package; run pip install 'tgrt[onnx]'")

from . import _lowering, _model, _writer
from ._schedule import Schedule

__all__ = ["ExportError", "export_onnx"]

ExportError.__module__ = __name__


def _default_targets() -> list[str]:
    is_arm = platform.machine().lower() in ("aarch64", "arm64")
    return ["aarch64"] if is_arm else ["x86-64-v4", "x86-64-v3", "x86-64"]


def export_onnx(
    model: StrPath,
    output: StrPath,
    *,
    dims: _model.Ranges | None = None,
    target: str | Sequence[str] | None = None,
    check: bool = True,
    progress: Callable[[str], None] = lambda message: None,
) -> float | None:
    """Writes the ONNX file `model` to the bundle file `output`, as the function "main".

    `dims` gives each dynamic axis a length, a range such as (1, 512), or the name of an axis that
    it equals. `target` is one or more CPU targets, best first. The default covers every machine of
    this architecture and system. `progress` receives a line for each step.

    If `check` is set and ONNX Runtime is installed and can run the model, both run on seeded
    inputs, and the result is their largest difference as a fraction of an output's range. Otherwise
    it is None.

    Raises `ExportError` if the model cannot be exported, and then leaves `output` unchanged.
    """
    source, bundle = Path(model), Path(output)
    if bundle.exists() and bundle.samefile(source):
        raise ExportError(f"the output {bundle} would replace the model; choose another name")
    progress(f"Reading {source}")
    parsed = _model.read(source, dims or {})
    inputs, variables = parsed.inputs, parsed.variables
    schedule = Schedule(parsed, _lowering.lower(parsed))
    del parsed
    targets = [target] if isinstance(target, str) else target or _default_targets()
    _writer.write(schedule, bundle, targets, progress)
    del schedule
    if not check:
        return None
    if not importlib.util.find_spec("onnxruntime"):
        progress("Not checked, because ONNX Runtime is not installed")
        return None
    from ._check import largest_difference

    return largest_difference(source, bundle, inputs, variables, progress)
