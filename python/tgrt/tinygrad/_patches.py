"""Patches two tinygrad behaviours that can otherwise only be changed for the whole process.

Neither patch changes an environment variable, a tinygrad setting, or the behaviour of another
device that already works.
"""

import copyreg
import os
import re
import shutil
from pathlib import Path

from tinygrad.device import Device
from tinygrad.engine import jit
from tinygrad.helpers import Target
from tinygrad.renderer.cstyle import ClangRenderer
from tinygrad.runtime.support import compiler_cpu
from tinygrad.uop.ops import UOp

from ._graph import TgrtGraph

_DEFAULT_BATCH_SIZE = 32
_split_into_graphs = jit.graph_split_rewrite


def _split_unless_tgrt(linear: UOp, max_batch_size: int = 0) -> UOp:
    """Keeps a capture on TGRT as one graph, unless the user set JIT_BATCH_SIZE.

    tinygrad splits a capture so that slow submission overlaps with execution. On TGRT submission is
    fast, and each extra graph only costs Python time.
    """
    if max_batch_size == _DEFAULT_BATCH_SIZE and "JIT_BATCH_SIZE" not in os.environ:
        places = {u.device for call in linear.src for u in call.src[1:] if not u.is_bound_var}
        names = {name for p in places for name in (p if isinstance(p, tuple) else [p])}
        if {Device[name].graph for name in names} - {None} == {TgrtGraph}:
            max_batch_size = 0
    return _split_into_graphs(linear, max_batch_size)


def _find_clang() -> str | None:
    """Returns TGRT_CC if it names a clang, or else the newest clang-N on the PATH."""
    if "clang" in Path(chosen := os.environ.get("TGRT_CC", "")).name:
        return chosen
    paths = (path for folder in os.get_exec_path() for path in Path(folder).glob("clang-*"))
    found = [p for p in paths if re.fullmatch(r"clang-\d+", p.name) and shutil.which(p)]
    return str(max(found, key=lambda p: int(p.name.removeprefix("clang-")))) if found else None


def _clang_renderer(target: Target) -> ClangRenderer:
    """Rebuilds a pickled renderer. Importing this module to do so also patches a compile worker."""
    return ClangRenderer(target)


def patch() -> None:
    jit.graph_split_rewrite = _split_unless_tgrt
    # Whatever the default device, tinygrad opens its own CPU device to read a constant or sharded
    # tensor, and in safe_save and torch_load. That device runs only $CC or plain `clang`.
    if "CC" not in os.environ and not shutil.which("clang") and (clang := _find_clang()):
        compiler_cpu.getenv = lambda name, _default: os.environ.get(name, clang)
        copyreg.pickle(ClangRenderer, lambda renderer: (_clang_renderer, (renderer.target,)))
