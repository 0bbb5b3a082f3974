"""tinygrad's buffers as libtgrt's, and the allocator that makes and copies them."""

import ctypes
import math
from typing import Any, NamedTuple

from tinygrad.device import Allocator, BufferSpec

import tgrt


class Memory(NamedTuple):
    """What tinygrad holds for a buffer."""

    buffer: tgrt.Buffer
    # The power of two that its start is a multiple of; 0 if kernels cannot reach it.
    alignment: int
    # The program's own memory, from `Tensor.from_blob`, which it may touch at any time.
    borrowed: bool = False

    def view(self, offset: int, nbytes: int) -> "Memory":
        alignment = self.alignment and math.gcd(self.alignment, offset)
        return Memory(self.buffer.view(offset, nbytes), alignment, self.borrowed)


class TgrtAllocator(Allocator):
    """It keeps no cache, as libtgrt's pool is one."""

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
        """As in tinygrad, the address is a GPU's own on CUDA and HIP, and otherwise the host's."""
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
    """tinygrad reads files straight into the memory of an allocator that has `_as_buffer`."""

    def _as_buffer(self, src: Memory) -> memoryview:
        return src.buffer.memory()
