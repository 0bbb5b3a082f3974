"""Bytes on a device, and arrays: buffers that know their dtype and shape."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _abi, _dlpack, _dtypes, _host
from . import _constants as tg
from ._dtypes import DTypeLike
from ._host import BytesLike
from ._library import call, create, lib, query
from ._object import Object

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._arguments import Param
    from ._device import Device

Shape = int | Iterable[int]


class BufferInfo(NamedTuple):
    """Where a buffer's bytes are. An address or handle that it lacks is 0."""

    read_only: bool
    host_pointer: int
    device_address: int
    native: int
    offset: int


class Buffer(Object):
    """Bytes on a device. `device` is None for a tensor that is still in its file."""

    _free = lib.tg_free
    _dtype: str | None = None
    # For a graph's parameter, or a view of one: what each use so far has taken its bytes for.
    _uses: list[Param] | None = None

    def __init__(self, handle: int, device: Device | None, nbytes: int) -> None:
        super().__init__(handle)
        self.device = device
        self.nbytes = nbytes
        self._dtype = None

    @property
    def info(self) -> BufferInfo:
        info = query(lib.tg_buffer_query, _abi.tg_buffer_info, self._handle)
        read_only = bool(info.flags & tg.BUFFER_READ_ONLY)
        pointer = info.host_pointer or 0
        return BufferInfo(read_only, pointer, info.device_address, info.native, info.offset)

    def view(self, offset: int = 0, nbytes: int | None = None) -> Buffer:
        """An untyped buffer that shares these bytes, by default up to the end."""
        nbytes = self._span(offset, nbytes)
        view = Buffer(create(lib.tg_view, self._handle, offset, nbytes), self.device, nbytes)
        if self._uses is not None:
            view._uses = self._uses
        return view

    def as_array(self, dtype: DTypeLike, shape: Shape | None = None) -> Array:
        """An array that shares the first bytes, by default all of them in one axis."""
        name = _dtypes.name_of(dtype)
        if shape is None:
            shape, spare = divmod(8 * self.nbytes, _dtypes.CODES[name] >> 8)
            if spare:
                raise ValueError(f"{self.nbytes} bytes are not a whole number of {name}")
        lengths, nbytes = measure(shape, name)
        array = Array(create(lib.tg_view, self._handle, 0, nbytes), self.device, name, lengths)
        if self._uses is not None:
            array._uses = self._uses
        return array

    def write(self, data: BytesLike, offset: int | None = None) -> None:
        """Copies `data` in at a byte offset, after the work on the default queue."""
        view = _host.dense(self._matching(_host.view_of(data), offset))
        self._await_turn()
        call(lib.tg_write, self._handle, offset or 0, _host.address_of(view), view.nbytes)

    def read_into(self, target: BytesLike, offset: int | None = None) -> None:
        """Fills `target` from a byte offset, after the work on the default queue."""
        view = self._matching(_host.view_of(target), offset)
        if view.readonly:
            raise TypeError("cannot read into memory that is read-only")
        self._await_turn()
        call(lib.tg_read, self._handle, offset or 0, _host.address_of(view), view.nbytes)

    def read(self, offset: int = 0, nbytes: int | None = None) -> bytearray:
        """A copy of these bytes, by default up to the end."""
        with self.view(offset, nbytes) as part:
            data = bytearray(part.nbytes)
            part.read_into(data)
        return data

    def memory(self) -> memoryview:
        """The bytes themselves, after the work on the default queue. It keeps them alive."""
        info = self.info
        if not info.host_pointer and self.nbytes:
            raise BufferError("the host cannot address this buffer; read it, or use host=True")
        self._await_turn()
        view = _host.view_at(info.host_pointer, self.nbytes, self.view())
        return view.toreadonly() if info.read_only else view

    def __repr__(self) -> str:
        return f"<tgrt.Buffer of {self.nbytes} bytes on {self._place()}>"

    def _place(self) -> str:
        return self.device.name if self.device else "a file"

    def _span(self, offset: int, nbytes: int | None) -> int:
        return max(self.nbytes - offset, 0) if nbytes is None else nbytes

    def _matching(self, view: memoryview, offset: int | None) -> memoryview:
        return view

    def _await_turn(self) -> None:
        """The library's transfers wait for the queue too, but Ctrl-C cannot interrupt them."""
        if self.device and self.device._owned:
            self.device.queue.sync()


class Array(Buffer):
    """A dense, row-major array. Kernels check its dtype, and transfers its shape too."""

    _dtype: str

    def __init__(
        self, handle: int, device: Device | None, dtype: str, shape: tuple[int, ...]
    ) -> None:
        super().__init__(handle, device, _dtypes.size_of(dtype, math.prod(shape)))
        self._dtype = dtype
        self._shape = shape

    @property
    def dtype(self) -> str:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def size(self) -> int:
        """How many elements it has."""
        return math.prod(self._shape)

    def numpy(self, *, copy: bool | None = True) -> NDArray[Any]:
        """A copy of the elements, after the work on the default queue.

        `copy=False` shares them instead, and fails if the host cannot address them.
        """
        import numpy

        try:
            dtype = numpy.dtype(self._dtype)
        except TypeError:
            dtype = None
        if dtype is None or dtype.itemsize * self.size != self.nbytes:
            raise TypeError(f"NumPy has no {self._dtype}; see its bits with as_array")
        if copy is False:
            return numpy.frombuffer(self.memory(), dtype).reshape(self._shape)
        data = numpy.empty(self.nbytes, numpy.uint8)
        self.view().read_into(data)
        return data.view(dtype).reshape(self._shape)

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy(copy=copy)
        if dtype is None or array.dtype == dtype:
            return array
        if copy is False:
            raise ValueError(f"an array of {self._dtype} cannot be {dtype} without a copy")
        return array.astype(dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device and not self.info.host_pointer:
            info = self.device.info
            if info.kind in _dlpack.GPUS:
                return _dlpack.GPUS[info.kind], info.native_device
        return _dlpack.CPU, 0

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Waits for the default queue, so that the data is ready on any `stream` but -1."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the array is on {self._place()}; numpy() copies it to the host")
        source: Buffer = self
        if copy:
            if not self.device:
                raise BufferError("the tensor is still in its file; load it into a device first")
            source = self.device.alloc(self.nbytes, host=bool(self.info.host_pointer))
            self.device.queue.copy(source, self)
        if _dlpack.must_wait(stream, self.__dlpack_device__()[0]) or copy:
            self._await_turn()
        is_legacy = max_version is None or max_version[0] < 1
        return _dlpack.export(source._handle, self._dtype, self._shape, is_legacy, bool(copy))

    def __repr__(self) -> str:
        return f"<tgrt.Array of {self._dtype}{list(self._shape)} on {self._place()}>"

    def _matching(self, view: memoryview, offset: int | None) -> memoryview:
        """With no `offset` the transfer is of the whole array, and with one, of a part."""
        if isinstance(view.obj, bytes | bytearray) and view.format == "B" and view.ndim == 1:
            return view
        if (dtype := _dtypes.of_view(view)) != self._dtype:
            raise TypeError(f"the array is {self._dtype}, but the host's data is {dtype}")
        shape = view.shape or ()
        if offset is None:
            if not same_layout(shape, self._shape):
                raise ValueError(
                    f"the array has shape {self._shape}, but the host's data has shape {shape}; "
                    "reshape or transpose it, or give an offset to copy a part"
                )
            return view
        # A part is a flat run of elements, or some rows.
        row = shape[1:]
        row_bytes = view.itemsize * math.prod(row)
        if row and self._shape[-len(row) :] != row:
            raise ValueError(
                f"data of shape {shape} is not rows of an array of shape {self._shape}"
            )
        if row_bytes and offset % row_bytes:
            raise ValueError(f"the offset is in bytes, and {offset} is no multiple of {row_bytes}")
        return view


def same_layout(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Whether one shape holds the elements of the other in the same places, or is it flattened."""
    a, b = (tuple(length for length in shape if length != 1) for shape in (a, b))
    return a == b or (min(len(a), len(b)) <= 1 and math.prod(a) == math.prod(b))


def measure(shape: Shape, dtype: str) -> tuple[tuple[int, ...], int]:
    """A shape as a tuple, and its size in bytes."""
    lengths = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    if not all(0 <= length < 1 << 63 for length in lengths):
        raise ValueError(f"the shape {lengths} has a length that is negative or too large")
    return lengths, _dtypes.size_of(dtype, math.prod(lengths))
