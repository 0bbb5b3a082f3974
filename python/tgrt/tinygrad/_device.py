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
from ._renderers import TgrtRenderer, renderer_for

# The number of kernel arguments to reserve for variables, out of the device's limit.
_RESERVED_ARGUMENTS = 16


def _open(name: str) -> tgrt.Device:
    """Opens the device for "TGRT" or "TGRT:N".

    "TGRT:N" is the Nth GPU after the one that TGRT_DEVICE names. If that device is not a GPU, it is
    opened again, with its own queue and memory.
    """
    number = name.partition(":")[2] or "0"
    if not number.isdecimal():
        raise ValueError(f"{name} is not TGRT or TGRT:N; choose the device with TGRT_DEVICE")
    first = tgrt.Device()
    if int(number) == 0 or not first.info.gpu:
        return first
    kind, _, ordinal = first.name.partition(":")
    return tgrt.Device(f"{kind}:{int(ordinal or 0) + int(number)}")


def extensions_of(device: tgrt.Device) -> list[str]:
    """Returns the device's OpenCL extensions that affect the source that tinygrad generates."""
    if device.info.kind != "CL":
        return []
    source = Path(__file__).with_name("extensions.cl").read_text()
    entries = tgrt.compile_binaries([source], device)[0].entries
    return sorted(entry.removeprefix("has_") for entry in entries if entry.startswith("has_"))


class TGRTDevice(Compiled):
    """Connects tinygrad's allocator, renderer, program and graph interfaces to a `tgrt.Device`."""

    def __init__(self, device: str) -> None:
        self.tgrt = _open(device)
        self.info = info = self.tgrt.info
        self._is_cpu = info.kind in ("CPU", "LLVM")
        self._extensions = extensions_of(self.tgrt)
        self._renderers: dict[tuple[str, bool], TgrtRenderer] = {}
        renderer = self.renderer_of("")
        # The alignment that kernels need of every buffer. OpenCL refuses a sub-buffer that does not
        # start at a multiple of the device's alignment.
        self.alignment = info.alignment if info.kind == "CL" else renderer.buffer_alignment
        allocator = HostAllocator(self) if info.host_visible else TgrtAllocator(self)
        super().__init__(device, allocator, [type(renderer)], TgrtProgram, TgrtGraph)
        DEVICE_MAX_BUFS["TGRT"] = info.max_arguments - _RESERVED_ARGUMENTS

    def renderer_of(self, language: str, searching: bool = False) -> TgrtRenderer:
        if (key := (language, searching)) not in self._renderers:
            self._renderers[key] = renderer_for(
                self.info.kind,
                # "native" also tunes for the CPU model, which a list of features would not.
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
        # On the CPU, tg_sync runs the kernels on this thread, which is faster than an interruptible
        # wait for a worker. If it fails, `sync` raises the error.
        if not self._is_cpu or lib.tg_sync(self.tgrt.handle):
            self.tgrt.sync()
