"""A device, which makes everything else."""

from __future__ import annotations

import os
from collections.abc import Iterable
from ctypes import POINTER, byref, c_char_p, c_size_t
from functools import partial
from typing import Any

from . import _abi, _dtypes, _host, _importing, _info
from . import _constants as tg
from ._binary import Binary, compile_options, encode_source
from ._buffer import Array, Buffer, Shape, measure
from ._dtypes import DTypeLike
from ._errors import CancelledError
from ._graph import Recorder
from ._host import BytesLike
from ._interrupting import interruptible_compile
from ._kernel import Kernel
from ._library import call, create, decode, encode, filled, lib, query
from ._object import Object, handle_of
from ._queue import Queue
from ._waiting import wait


def devices() -> list[str]:
    """The names of the devices here. This loads every vendor's driver that is installed."""
    names, count = POINTER(c_char_p)(), c_size_t()
    call(lib.tg_device_list, byref(names), byref(count))
    return [decode(names[index] or b"") for index in range(count.value)]


def _flags(*choices: tuple[bool, int]) -> int:
    return sum(flag for chosen, flag in choices if chosen)


class Device(Object):
    """Opens "CPU", "AUTO", "DISK:path" or a name from `devices`; by default TGRT_DEVICE, or CPU."""

    _free = lib.tg_device_close

    def __init__(self, name: str | None = None) -> None:
        asked = None if name is None else encode(name, "the name")
        self._start(create(lib.tg_device_open, asked), name)

    @classmethod
    def adopt(cls, kind: str, native_context: int, native_device: int) -> Device:
        """Opens a device on the host's own `cl_context` and `cl_device_id`."""
        handle = create(lib.tg_device_adopt, encode(kind, "kind"), native_context, native_device)
        device = cls.__new__(cls)
        device._start(handle, kind)
        return device

    def _start(self, handle: int, asked: str | None) -> None:
        super().__init__(handle)
        self._queue = create(lib.tg_device_queue, handle)
        # What a callback raised, for each queue that it failed.
        self._raised: dict[int, BaseException] = {}
        # Querying a file opens it, and it may not exist yet.
        if asked and asked.upper().startswith("DISK:"):
            self.name = f"DISK:{asked[5:]}"
        else:
            self.name = os.fsdecode(query(lib.tg_device_query, _abi.tg_device_info, handle).name)

    def __repr__(self) -> str:
        return f"<tgrt.Device {self.name}>"

    @property
    def info(self) -> _info.DeviceInfo:
        return _info.of_device(self._handle)

    def sync(self, timeout: float | None = None) -> None:
        """Waits for all of its queues, for at most `timeout` seconds. A file becomes durable."""
        try:
            wait(partial(lib.tg_sync_timeout, self._handle), timeout)
        except CancelledError as error:
            raise error from next(iter(self._raised.values()), None)

    def unlink(self) -> None:
        """Removes the name of a "DISK:shm:name" device's shared memory."""
        call(lib.tg_device_unlink, self._handle)

    def alloc(
        self,
        nbytes: int,
        *,
        zero: bool = False,
        host: bool = False,
        pooled: bool = True,
        write_file: bool = False,
    ) -> Buffer:
        """`host` makes it pinned and host-visible; `write_file` creates or grows a DISK's file."""
        flags = _flags(
            (zero, tg.MEM_ZERO),
            (host, tg.MEM_HOST),
            (not pooled, tg.MEM_UNPOOLED),
            (write_file, tg.MEM_WRITE_FILE),
        )
        options = filled(_abi.tg_alloc_options, flags=flags) if flags else None
        return Buffer(create(lib.tg_alloc, self._handle, nbytes, options), self, nbytes)

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        lengths, nbytes = measure(shape, _dtypes.name_of(dtype))
        return self.alloc(nbytes).as_array(dtype, lengths)

    def zeros(self, shape: Shape, dtype: DTypeLike) -> Array:
        lengths, nbytes = measure(shape, _dtypes.name_of(dtype))
        return self.alloc(nbytes, zero=True).as_array(dtype, lengths)

    def array(self, data: Any, dtype: DTypeLike = None, *, copy: bool | None = True) -> Array:
        """A copy of anything with the buffer protocol or DLPack, or of a list of numbers.

        `copy=False` shares the memory instead, or fails. A `dtype` is checked; only a list is
        converted.
        """
        name = None if dtype is None else _dtypes.name_of(dtype)
        return _importing.array(self, data, name, copy is not False)

    def from_dlpack(self, tensor: Any) -> Array:
        """Shares a dense, row-major tensor that is in host memory or on this very GPU."""
        return _importing.from_dlpack(self, tensor)

    def wrap(self, data: BytesLike) -> Buffer:
        """Shares contiguous host memory, and keeps it alive while anything uses it."""
        view = _host.view_of(data)
        address = _host.address_of(view)
        return _importing.borrow(lib.tg_wrap, self, address, view.nbytes, view, view.readonly)

    def map(self, source: Buffer, *, prefault: bool = False, lock: bool = False) -> Buffer:
        """Shares a file's buffer, or a host-visible one of another device."""
        flags = _flags((prefault, tg.MAP_PREFAULT), (lock, tg.MAP_LOCK))
        options = filled(_abi.tg_map_options, flags=flags)
        handle = create(lib.tg_map, self._handle, handle_of(source, Buffer), options)
        return Buffer(handle, self, source.nbytes)

    def image(
        self,
        width: int,
        height: int,
        dtype: DTypeLike = "float32",
        *,
        buffer: Buffer | None = None,
        row_pitch: int = 0,
    ) -> Array:
        """An RGBA image of shape `(height, width, 4)`, in its own memory or over `buffer`."""
        name = _dtypes.name_of(dtype)
        options = filled(
            _abi.tg_image_options,
            dtype=_dtypes.CODES[name],
            width=width,
            height=height,
            buffer=None if buffer is None else handle_of(buffer, Buffer),
            row_pitch=row_pitch,
        )
        handle = create(lib.tg_image_create, self._handle, options)
        return Array(handle, self, name, (height, width, 4))

    def adopt_buffer(
        self, native: int, nbytes: int, *, owner: object = None, read_only: bool = False
    ) -> Buffer:
        """Shares a `cl_mem` or a GPU pointer, and keeps `owner` alive while anything uses it."""
        return _importing.borrow(lib.tg_buffer_adopt, self, native, nbytes, owner, read_only)

    @property
    def pool(self) -> _info.PoolInfo:
        return _info.of_pool(self._handle)

    def trim_pool(self, keep_bytes: int = 0) -> None:
        call(lib.tg_pool_trim, self._handle, keep_bytes)

    def limit_pool(self, limit_bytes: int) -> None:
        call(lib.tg_pool_set_limit, self._handle, limit_bytes)

    def compile(
        self,
        source: str | bytes,
        entry: str,
        *,
        language: str | None = None,
        flags: Iterable[str] = (),
        buffer_alignment: int = 0,
    ) -> Kernel:
        """Compiles `source`, through the cache, and loads its function `entry`."""
        text, name = encode_source(source), encode(entry, "the entry")
        options = compile_options(language, flags, buffer_alignment)
        with interruptible_compile():
            return Kernel(create(lib.tg_compile, self._handle, text, name, options), self)

    def kernel(self, binary: Binary, entry: str) -> Kernel:
        """Loads the function `entry` of `binary`, with no compiler."""
        code, name = handle_of(binary, Binary), encode(entry, "the entry")
        return Kernel(create(lib.tg_kernel_load, self._handle, code, name), self)

    @property
    def queue(self) -> Queue:
        """The default queue."""
        # Made each time, since a cycle would keep the device open until a garbage collection.
        queue = Queue(self._queue, self)
        queue._owned = False
        return queue

    def create_queue(self) -> Queue:
        return Queue(create(lib.tg_queue_create, self._handle), self)

    def adopt_queue(self, native: int) -> Queue:
        """Makes a queue of the host's own `cl_command_queue` or CUDA or HIP stream."""
        return Queue(create(lib.tg_queue_adopt, self._handle, native), self)

    def record(self) -> Recorder:
        """Begins a graph."""
        return Recorder(create(lib.tg_graph_begin, self._handle), self)
