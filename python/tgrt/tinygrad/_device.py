"""tinygrad's device "TGRT": the libtgrt device that TGRT_DEVICE names."""

from pathlib import Path

from tinygrad.device import Compiled
from tinygrad.helpers import BEAM, DEV, getenv
from tinygrad.schedule.rangeify import DEVICE_MAX_BUFS

import tgrt

from .._library import lib
from ._graph import TgrtGraph
from ._memory import HostAllocator, TgrtAllocator
from ._program import TgrtProgram
from ._rendering import TgrtRenderer, renderer_for

# How many of a kernel's arguments are left for variables.
_VARIABLES = 16


def _open(name: str) -> tgrt.Device:
    """TGRT:1 is the GPU after TGRT. Any other device is opened again, with its own queue."""
    number = name.partition(":")[2] or "0"
    if not number.isdecimal():
        raise ValueError(f"{name} is not TGRT or TGRT:N; choose the device with TGRT_DEVICE")
    first = tgrt.Device()
    if int(number) == 0 or not first.info.gpu:
        return first
    kind, _, ordinal = first.name.partition(":")
    return tgrt.Device(f"{kind}:{int(ordinal or 0) + int(number)}")


def extensions_of(device: tgrt.Device) -> list[str]:
    """The OpenCL extensions that bear on rendering."""
    if device.info.kind != "CL":
        return []
    source = Path(__file__).with_name("extensions.cl").read_text()
    entries = tgrt.compile_binaries([source], device)[0].entries
    return sorted(entry.removeprefix("has_") for entry in entries if entry.startswith("has_"))


class TGRTDevice(Compiled):
    def __init__(self, device: str) -> None:
        self.tgrt = _open(device)
        self.info = info = self.tgrt.info
        self._is_cpu = info.kind in ("CPU", "LLVM")
        self._extensions = extensions_of(self.tgrt)
        self._renderers: dict[tuple[str, bool], TgrtRenderer] = {}
        renderer = self.renderer_of("")
        # What every kernel needs of every buffer. OpenCL takes no view but at its own alignment.
        self.alignment = info.alignment if info.kind == "CL" else renderer.buffer_alignment
        allocator = HostAllocator(self) if info.host_visible else TgrtAllocator(self)
        super().__init__(device, allocator, [type(renderer)], TgrtProgram, TgrtGraph)
        DEVICE_MAX_BUFS["TGRT"] = info.max_arguments - _VARIABLES

    def renderer_of(self, language: str, searching: bool = False) -> TgrtRenderer:
        if (key := (language, searching)) not in self._renderers:
            self._renderers[key] = renderer_for(
                self.info.kind,
                # Unlike a list of its features, this tunes for the processor too.
                "native" if self._is_cpu else self.info.architecture,
                language=language,
                extensions=self._extensions,
                searching=searching,
            )
        return self._renderers[key]

    def _select_renderer(self) -> TgrtRenderer:
        return self.renderer_of(DEV.target("TGRT").renderer, bool(BEAM or getenv("JITBEAM")))

    def count(self) -> int:
        if not self.info.gpu:
            return 1
        return sum(name.partition(":")[0] == self.info.kind for name in tgrt.devices())

    def synchronize(self, timeout: int | None = None) -> None:
        # A wait that Ctrl-C can end runs no kernels, and so must wake a worker and be woken.
        # Any error is left for that one to raise.
        if not self._is_cpu or lib.tg_sync(self.tgrt.handle):
            self.tgrt.sync()
