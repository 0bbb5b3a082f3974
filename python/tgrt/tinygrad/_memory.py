"""Implements tinygrad's allocator on libtgrt's buffers."""

import ctypes
import math
from typing import Any, NamedTuple

from tinygrad.device import Allocator, BufferSpec

import tgrt


class Memory(NamedTuple):
    """The object that a tinygrad buffer on TGRT holds."""

    buffer: tgrt.Buffer
    # The start address is a multiple of this power of two. 0 means that kernels cannot access the
    # memory directly.
    alignment: int
    # True for `Tensor.from_blob` memory. The application may access it at any time, so work that
    # uses it must finish before control returns.
    borrowed: bool = False

    def view(self, offset: int, nbytes: int) -> "Memory":
        alignment = self.alignment and math.gcd(self.alignment, offset)
        return Memory(self.buffer.view(offset, nbytes), alignment, self.borrowed)


class TgrtAllocator(Allocator):
    """Allocates and copies buffers. It needs no cache, because libtgrt's pool caches memory."""

    def __init__(self, dev: Any) -> None:
        super().__init__(dev)
        self._device: tgrt.Device = dev.tgrt
        self._info: tgrt.DeviceInfo = dev.info

    def free_cache(self) -> None:
        self._device.trim_pool()

    def _alloc(self, size: int, options: BufferSpec) -> Memory:
        if options.external_ptr is not None:
            return self._borrow(options.external_ptr, size)
        host = (options.host or options.cpu_access) and not self._info.host_visible
        buffer = self._device.alloc(size, zero=options.zero, host=host, pooled=not options.nolru)
        return Memory(buffer, self._info.alignment)

    def _borrow(self, address: int, size: int) -> Memory:
        """Wraps `from_blob` memory: a GPU address on CUDA and HIP, and otherwise a host address."""
        if self._info.kind in ("CUDA", "HIP"):
            buffer = self._device.adopt_buffer(address, size)
        else:
            buffer = self._device.wrap((ctypes.c_ubyte * size).from_address(address))
        alignment = 0 if self._info.kind == "DSP" else math.gcd(self._info.alignment, address)
        return Memory(buffer, alignment, borrowed=True)

    def _offset(self, buf: Memory, size: int, offset: int) -> Memory:
        return buf.view(offset, size)

    def _copyin(self, dest: Memory, src: memoryview) -> None:
        self.dev.synchronize()
        dest.buffer.write(src)

    def _copyout(self, dest: memoryview, src: Memory) -> None:
        self.dev.synchronize()
        src.buffer.read_into(dest)

    def _transfer(self, dest: Memory, src: Memory, sz: int, src_dev: Any, dest_dev: Any) -> None:
        self._device.queue.copy(dest.buffer, src.buffer)
        if dest.borrowed or src.borrowed:
            self.dev.synchronize()


class HostAllocator(TgrtAllocator):
    """For host-visible devices. `_as_buffer` lets tinygrad read files directly into a buffer."""

    def _as_buffer(self, src: Memory) -> memoryview:
        return src.buffer.memory()
