"""Opens devices, and creates their buffers, kernels, queues and graphs."""

from __future__ import annotations

from collections.abc import Iterable
from ctypes import POINTER, byref, c_char_p, c_size_t
from functools import partial
from typing import Any

from . import _abi, _dlpack, _dtypes, _foreign_memory, _host, _image, _info
from . import _constants as tg
from ._base_device import BaseDevice
from ._binary import Binary, compile_options, encode_source
from ._buffer import Array, Buffer, Shape, shape_and_size
from ._dtypes import DTypeLike
from ._errors import CancelledError
from ._graph import Recorder
from ._host import BytesLike
from ._interrupts import interruptible_compile
from ._kernel import Kernel
from ._library import call, create, decode, encode, filled, lib
from ._object import handle_of
from ._queue import Queue
from ._waits import wait


def devices() -> list[str]:
    """Returns the names of this machine's devices. This loads every installed vendor driver."""
    names, count = POINTER(c_char_p)(), c_size_t()
    call(lib.tg_device_list, byref(names), byref(count))
    return [decode(names[index] or b"") for index in range(count.value)]


def _flags(*choices: tuple[bool, int]) -> int:
    return sum(flag for chosen, flag in choices if chosen)


def _check_dtype(wanted: str | None, found: str) -> None:
    if wanted not in (None, found):
        raise TypeError(f"the data is {found}, not {wanted}; convert it first")


class Device(BaseDevice):
    """An open device, which allocates memory and compiles and runs kernels.

    `name` is "CPU", "AUTO", "DISK:path" or any name from `devices()`. The default is the setting
    TGRT_DEVICE, or else "CPU". Each `Device` is independent, even of another with the same name.
    """

    def __init__(self, name: str | None = None) -> None:
        encoded = None if name is None else encode(name, "the name")
        super().__init__(create(lib.tg_device_open, encoded), name)

    @classmethod
    def adopt(cls, kind: str, native_context: int, native_device: int) -> Device:
        """Opens a device on a `cl_context` and `cl_device_id` that the application created."""
        handle = create(lib.tg_device_adopt, encode(kind, "kind"), native_context, native_device)
        device = cls.__new__(cls)
        BaseDevice.__init__(device, handle, kind)
        return device

    def __repr__(self) -> str:
        return f"<tgrt.Device {self.name}>"

    def sync(self, timeout: float | None = None) -> None:
        """Waits for all the device's queues. On a DISK device, it also flushes the file to disk.

        Raises `TimedOutError` after `timeout` seconds.
        """
        try:
            wait(partial(lib.tg_sync_timeout, self._handle), timeout)
        except CancelledError as error:
            raise error from next(iter(self._callback_errors.values()), None)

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
        """Allocates a buffer of `nbytes`.

        `zero` fills it with zeros. `host` makes it pinned memory that the host can address.
        `pooled=False` bypasses the device's memory pool. On a DISK device, `write_file` makes the
        buffer writable, and creates or grows the file.
        """
        flags = _flags(
            (zero, tg.MEM_ZERO),
            (host, tg.MEM_HOST),
            (not pooled, tg.MEM_UNPOOLED),
            (write_file, tg.MEM_WRITE_FILE),
        )
        return Buffer(self._allocate(nbytes, flags), self, nbytes)

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        """Allocates an array without initializing its elements."""
        lengths, nbytes = shape_and_size(shape, _dtypes.name_of(dtype))
        return self.alloc(nbytes).as_array(dtype, lengths)

    def zeros(self, shape: Shape, dtype: DTypeLike) -> Array:
        """Allocates an array filled with zeros."""
        lengths, nbytes = shape_and_size(shape, _dtypes.name_of(dtype))
        return self.alloc(nbytes, zero=True).as_array(dtype, lengths)

    def array(self, data: Any, dtype: DTypeLike = None, *, copy: bool | None = True) -> Array:
        """Copies `data` into a new array.

        `data` is an object with the buffer protocol or DLPack, or a flat list of numbers. A list
        needs a `dtype`, and is converted to it; any other data must already have that dtype.

        `copy=False` shares the memory instead, and raises an error if that is impossible.
        """
        name = None if dtype is None else _dtypes.name_of(dtype)
        copy = copy is not False
        if isinstance(data, list | tuple):
            if name is None or not copy:
                raise TypeError("a list of numbers needs a dtype, and is always copied")
            return self._upload(memoryview(_dtypes.pack(name, data)), name, (len(data),))
        try:
            view = _host.view_of(data)
        except TypeError:
            if not hasattr(data, "__dlpack__") or hasattr(data, "__array_interface__"):
                raise
            return self._array_from_tensor(data, name, copy)
        return self._array_from_view(view, name, copy)

    def _array_from_view(self, view: memoryview, wanted: str | None, copy: bool) -> Array:
        dtype, shape = _dtypes.of_view(view), view.shape or ()
        _check_dtype(wanted, dtype)
        if copy:
            return self._upload(view, dtype, shape)
        whole = self.wrap(view)
        shared = whole.as_array(dtype, shape)
        shared._lease, whole._lease = whole._lease, None
        return shared

    def _array_from_tensor(self, tensor: Any, wanted: str | None, copy: bool) -> Array:
        if isinstance(tensor, Array):
            source = tensor
        else:
            is_on_host = tensor.__dlpack_device__()[0] not in _dlpack.GPUS.values()
            source = (Device("CPU") if copy and is_on_host else self).from_dlpack(tensor)
        _check_dtype(wanted, source.dtype)
        if copy:
            result = self.empty(source.shape, source.dtype)
            self.queue.copy(result, source)
            self.queue.sync()
            return result
        if source is not tensor:
            return source
        shared = source if source.device is self else self.map(source)
        return shared.as_array(source.dtype, source.shape)

    def _upload(self, view: memoryview, dtype: str, shape: tuple[int, ...]) -> Array:
        result = self.empty(shape, dtype)
        result.view().write(view)
        return result

    def from_dlpack(self, tensor: Any) -> Array:
        """Shares a dense, row-major DLPack tensor that is in host memory or on this same GPU."""
        return _foreign_memory.from_dlpack(self.queue, tensor)

    def wrap(self, data: BytesLike) -> Buffer:
        """Returns a buffer that shares contiguous host memory, and keeps `data` alive."""
        view = _host.view_of(data)
        address = _host.address_of(view)
        return _foreign_memory.borrow(lib.tg_wrap, self, address, view.nbytes, view, view.readonly)

    def map(self, source: Buffer, *, prefault: bool = False, lock: bool = False) -> Buffer:
        """Returns a buffer that shares a DISK buffer, or another device's host-visible buffer.

        `prefault` reads a file's pages in now, and `lock` keeps them in memory.
        """
        flags = _flags((prefault, tg.MAP_PREFAULT), (lock, tg.MAP_LOCK))
        options = filled(_abi.tg_map_options, flags=flags)
        handle = create(lib.tg_map, self._handle, handle_of(source, Buffer), options)
        return Buffer(handle, self, source.nbytes)

    def image(
        self,
        width: int,
        height: int = 1,
        dtype: DTypeLike = "float32",
        *,
        kind: str = "2d",
        depth: int = 1,
        channels: str = "RGBA",
        normalized: bool = False,
        buffer: Buffer | None = None,
        row_pitch: int = 0,
        slice_pitch: int = 0,
    ) -> Array:
        """Creates an image, as an array of shape `(depth, height, width, channels)`.

        `kind` is "1d", "1d_buffer", "1d_array", "2d", "2d_array" or "3d". The shape leaves out the
        axes that the kind lacks, and `depth` counts the layers of an array. `channels` is the end
        of a `TG_CHANNELS_` name, such as "R" or "BGRA". With `normalized`, kernels see integer
        channels as floats. Given a `buffer`, the image shares that memory, with `row_pitch` bytes
        between rows and `slice_pitch` bytes between slices or layers.
        """
        name = _dtypes.name_of(dtype)
        image_type, has_depth, has_height = _image.look_up("kind", kind, _image.KINDS)
        order, count = _image.look_up("channels", channels, _image.CHANNELS)
        options = filled(
            _abi.tg_image_options,
            dtype=_dtypes.CODES[name],
            width=width,
            height=height,
            buffer=None if buffer is None else handle_of(buffer, Buffer),
            row_pitch=row_pitch,
            slice_pitch=slice_pitch,
            depth=depth,
            image_type=image_type,
            channels=order,
            flags=_flags((normalized, tg.IMAGE_NORMALIZED)),
        )
        handle = create(lib.tg_image_create, self._handle, options)
        shape = (depth,) * has_depth + (height,) * has_height + (width, count)
        return Array(handle, self, name, shape)

    def adopt_buffer(
        self, native: int, nbytes: int, *, owner: object = None, read_only: bool = False
    ) -> Buffer:
        """Shares a `cl_mem` or a GPU pointer, and keeps `owner` alive while the memory is used."""
        return _foreign_memory.borrow(lib.tg_buffer_adopt, self, native, nbytes, owner, read_only)

    @property
    def pool(self) -> _info.PoolInfo:
        """The current statistics of the device's memory pool."""
        return _info.of_pool(self._handle)

    def trim_pool(self, keep_bytes: int = 0) -> None:
        """Releases the pool's cached memory until at most `keep_bytes` remain."""
        call(lib.tg_pool_trim, self._handle, keep_bytes)

    def limit_pool(self, limit_bytes: int) -> None:
        """Sets how many bytes of freed memory the pool may cache."""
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
        """Compiles `source`, or finds it in the cache, and loads the kernel named `entry`.

        `language` is "c", "llvm", "cuda", "ptx", "hip" or "opencl"; the default is the device's
        native language. `flags` go to the compiler. `buffer_alignment` is the alignment in bytes
        that the source assumes of its buffers, which each launch then checks.
        """
        text, name = encode_source(source), encode(entry, "the entry")
        options = compile_options(language, flags, buffer_alignment)
        with interruptible_compile():
            return Kernel(create(lib.tg_compile, self._handle, text, name, options), self)

    def kernel(self, binary: Binary, entry: str) -> Kernel:
        """Loads the kernel named `entry` from `binary`. This needs no compiler."""
        code, name = handle_of(binary, Binary), encode(entry, "the entry")
        return Kernel(create(lib.tg_kernel_load, self._handle, code, name), self)

    @property
    def queue(self) -> Queue:
        """The default queue."""
        # A stored Queue would form a reference cycle, which would keep the device open until the
        # next garbage collection.
        queue = Queue(self._default_queue, self)
        queue._owned = False
        return queue

    def create_queue(self) -> Queue:
        """Creates another queue. Only signals order its commands against those of other queues."""
        return Queue(create(lib.tg_queue_create, self._handle), self)

    def adopt_queue(self, native: int) -> Queue:
        """Returns a queue that submits to the application's `cl_command_queue` or GPU stream."""
        return Queue(create(lib.tg_queue_adopt, self._handle, native), self)

    def record(self) -> Recorder:
        """Starts recording a graph. `Recorder.end` returns the graph."""
        return Recorder(create(lib.tg_graph_begin, self._handle), self)
