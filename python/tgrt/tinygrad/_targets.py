"""Resolves the `target` option of an export, and renders and compiles kernels for it."""

from __future__ import annotations

import copy
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tinygrad import Context, Device
from tinygrad.codegen import do_to_program, to_program_context
from tinygrad.device import Compiler
from tinygrad.engine.worker import get_worker_pool
from tinygrad.helpers import BEAM, DEV, getenv
from tinygrad.uop.ops import UOp

import tgrt

from ._calls import ExportError
from ._device import extensions_of
from ._launch import Launch, launch_of
from ._renderers import TgrtRenderer, renderer_for, source_of

_DEVICE_NAME = re.compile(r"(?i)(auto|cpu|clang|llvm|cl|gpu|opencl|cuda|hip|dsp|disk)(:.*)?")
_OPENCL = "opencl-source"
_KINDS = {
    "x86": "CPU",
    "aarch64": "CPU",
    "sm_": "CUDA",
    "arm64": "CPU",
    "native": "CPU",
    "gfx": "HIP",
    "hexagon": "DSP",
    _OPENCL: "CL",
}
# Below this many kernels, rendering is faster than starting tinygrad's worker processes.
_MIN_KERNELS_FOR_WORKERS = 16


class Target:
    """Either a device on this machine, or a list of compile targets of one kind, best first."""

    def __init__(self, target: str | Sequence[str] | None, keep_source: bool) -> None:
        self._compile_for: Sequence[tgrt.Device | str]
        if target is None or (isinstance(target, str) and _DEVICE_NAME.fullmatch(target)):
            device = tgrt.Device(target)
            self._kind, self._architecture = device.info.kind, device.info.architecture
            self._extensions, self._compile_for = extensions_of(device), [device]
        else:
            names = [target] if isinstance(target, str) else list(target)
            # GPU source must use only the features of the last (oldest) target. CPU source is the
            # same for every target.
            self._kind = _kind_of(names)
            self._architecture = names[0 if self._kind == "CPU" else -1]
            self._extensions = ["cl_khr_fp64"]
            self._compile_for = [] if self._kind == "CL" else names
        if not (self._compile_for or keep_source):
            raise ExportError(f"{_OPENCL!r} has no binaries, so it needs keep_source=True")
        self._renderer = self._renderer_for(searching=False)

    @property
    def options(self) -> dict[str, Any]:
        """The compile options, in the manifest's spelling."""
        options = self._renderer.options()
        return options | {"language": "llvm_ir"} if options["language"] == "llvm" else options

    def render(self, asts: list[UOp]) -> list[tuple[str, Launch]]:
        """Returns the source and the launch description of each kernel."""
        width = getenv("JITBEAM", BEAM.value)
        if width and asts and self._runs_here(asts[0]):
            renderer = self._renderer_for(searching=True)
            searched = (ast.replace(arg=replace(ast.arg, beam=width)) for ast in asts)
            return [_described(do_to_program(ast, renderer)) for ast in searched]
        settings = {setting.key: setting.value for setting in to_program_context}
        pool = get_worker_pool() if len(asts) >= _MIN_KERNELS_FOR_WORKERS else None
        tasks = [(ast, self._renderer, settings) for ast in asts]
        return list(map(_described, (pool.imap if pool else map)(_render, tasks)))

    def compile(self, sources: list[str]) -> list[list[bytes]]:
        """Returns the binaries of each source, best first."""
        options = self._renderer.options()
        built = [tgrt.compile_binaries(sources, each, **options) for each in self._compile_for]
        return [[bytes(binaries[index]) for binaries in built] for index in range(len(sources))]

    def _renderer_for(self, searching: bool) -> TgrtRenderer:
        return renderer_for(
            self._kind,
            self._architecture,
            language=DEV.target("TGRT").renderer,
            extensions=self._extensions,
            searching=searching,
        )

    def _runs_here(self, ast: UOp) -> bool:
        """Whether the TGRT device, where BEAM search times kernels, can run the target's code."""
        here = Device["TGRT"].tgrt
        if self._renderer.needs_device:
            runs = here.info.kind == self._kind
        else:
            program = do_to_program(ast, self._renderer)
            try:
                here.kernel(tgrt.Binary.from_bytes(program.src[-1].arg), launch_of(program).entry)
                runs = True
            except (tgrt.UnsupportedError, tgrt.InvalidArgumentError):
                runs = False
        if not runs:
            warnings.warn(
                f"exporting without BEAM search, as {here.name} cannot run code for "
                f"{self._architecture}; set TGRT_DEVICE to a device that can",
                stacklevel=2,
            )
        return bool(runs)


def _kind_of(names: list[str]) -> str:
    kinds = {next((k for p, k in _KINDS.items() if name.startswith(p)), None) for name in names}
    if len(kinds) != 1 or (kind := kinds.pop()) is None:
        raise ExportError(
            f"cannot export for {names}: give one device's name, or compile targets of one kind, "
            f'such as ["x86-64-v3", "aarch64"], "sm_90", "gfx1100", "hexagonv65" or "{_OPENCL}"'
        )
    return kind


def _render(task: tuple[UOp, TgrtRenderer, dict[str, Any]]) -> UOp:
    ast, renderer, settings = task
    # Stop tinygrad from compiling each kernel: libtgrt later compiles them all in one batch.
    renderer = copy.copy(renderer)
    renderer.compiler = Compiler()
    with Context(**settings):
        return do_to_program(ast, renderer)


def _described(program: UOp) -> tuple[str, Launch]:
    return source_of(program), launch_of(program)
