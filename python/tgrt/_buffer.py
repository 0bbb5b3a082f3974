"""Buffers, which are bytes on a device, and arrays, which add a dtype and a shape."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _abi, _dlpack, _dtypes, _host
from . import _constants as tg
from ._base_device import BaseDevice, DeviceObject
from ._dtypes import DTypeLike
from ._host import BytesLike
from ._library import call, create, lib, query
from ._signature import Param

if TYPE_CHECKING:
    from numpy.typing import NDArray

Shape = int | Iterable[int]


class BufferInfo(NamedTuple):
    """Where a buffer's memory is. An address or driver handle that does not apply is 0."""

    read_only: bool
    host_pointer: int
    device_address: int
    native: int
    offset: int


class Buffer(DeviceObject):
    """A block of `nbytes` bytes on a device, made by `Device.alloc`. Offsets are in bytes.

    `device` is None for a tensor that is still in its file (see `Tensors`).
    """

    _free = lib.tg_free
    _dtype: str | None = None
    # Set only on a graph's buffer parameter and its views: the type that each recorded use expects.
    _uses: list[Param] | None = None

    def __init__(self, handle: int, device: BaseDevice | None, nbytes: int) -> None:
        super().__init__(handle)
        self._device = device
        self.nbytes = nbytes
        self._dtype = None

    @property
    def info(self) -> BufferInfo:
        """The buffer's addresses and driver handle, and whether it is read-only."""
        info = query(lib.tg_buffer_query, _abi.tg_buffer_info, self._handle)
        read_only = bool(info.flags & tg.BUFFER_READ_ONLY)
        pointer = info.host_pointer or 0
        return BufferInfo(read_only, pointer, info.device_address, info.native, info.offset)

    def view(self, offset: int = 0, nbytes: int | None = None) -> Buffer:
        """Returns an untyped buffer that shares `nbytes` from `offset`, by default to the end."""
        nbytes = self._span(offset, nbytes)
        view = Buffer(create(lib.tg_view, self._handle, offset, nbytes), self._device, nbytes)
        if self._uses is not None:
            view._uses = self._uses
        return view

    def as_array(self, dtype: DTypeLike, shape: Shape | None = None) -> Array:
        """Returns an array that shares this buffer's memory, starting at its first byte.

        The bytes are reinterpreted, not converted. With no `shape`, the array has one axis and
        covers the whole buffer.
        """
        name = _dtypes.name_of(dtype)
        if shape is None:
            shape, remainder = divmod(8 * self.nbytes, _dtypes.CODES[name] >> 8)
            if remainder:
                raise ValueError(f"{self.nbytes} bytes are not a whole number of {name}")
        lengths, nbytes = shape_and_size(shape, name)
        array = Array(create(lib.tg_view, self._handle, 0, nbytes), self._device, name, lengths)
        if self._uses is not None:
            array._uses = self._uses
        return array

    def write(self, data: BytesLike, offset: int | None = None) -> None:
        """Waits for the default queue, then copies `data` into the buffer at `offset`.

        An `Array` checks the data's dtype and shape, unless the data is `bytes`. To write part of
        an array, give an offset (even 0) and either flat data or whole rows.
        """
        view = _host.dense(self._check_host_data(_host.view_of(data), offset))
        self._sync_default_queue()
        call(lib.tg_write, self._handle, offset or 0, _host.address_of(view), view.nbytes)

    def read_into(self, target: BytesLike, offset: int | None = None) -> None:
        """Waits for the default queue, then fills `target` with the bytes from `offset` on.

        An `Array` checks `target` as `write` checks its data.
        """
        view = self._check_host_data(_host.view_of(target), offset)
        if view.readonly:
            raise TypeError("cannot read into memory that is read-only")
        self._sync_default_queue()
        call(lib.tg_read, self._handle, offset or 0, _host.address_of(view), view.nbytes)

    def read(self, offset: int = 0, nbytes: int | None = None) -> bytearray:
        """Waits for the default queue, then returns a copy of the bytes, by default to the end."""
        with self.view(offset, nbytes) as part:
            data = bytearray(part.nbytes)
            part.read_into(data)
        return data

    def memory(self) -> memoryview:
        """Waits for the default queue, then returns a view of the memory, without copying.

        The view keeps the memory alive. Raises `BufferError` if the host cannot address the buffer.
        """
        info = self.info
        if not info.host_pointer and self.nbytes:
            raise BufferError("the host cannot address this buffer; read it, or use host=True")
        self._sync_default_queue()
        view = _host.view_at(info.host_pointer, self.nbytes, self.view())
        return view.toreadonly() if info.read_only else view

    def __repr__(self) -> str:
        return f"<tgrt.Buffer of {self.nbytes} bytes on {self._location()}>"

    def _location(self) -> str:
        return self._device.name if self._device else "a file"

    def _span(self, offset: int, nbytes: int | None) -> int:
        return max(self.nbytes - offset, 0) if nbytes is None else nbytes

    def _check_host_data(self, view: memoryview, offset: int | None) -> memoryview:
        """Returns `view` if a transfer may use it. A plain buffer accepts any data."""
        return view

    def _sync_default_queue(self) -> None:
        """Waits here, where Ctrl-C works, so that the C call that follows does not have to wait."""
        if self._device and self._device._owned:
            self._device._sync_queue(self._device._default_queue)


class Array(Buffer):
    """A buffer with a dtype and a shape, dense and row-major.

    Launches check its dtype. Transfers and copies check its dtype and shape. Nothing converts one
    dtype to another.
    """

    _dtype: str

    def __init__(
        self, handle: int, device: BaseDevice | None, dtype: str, shape: tuple[int, ...]
    ) -> None:
        super().__init__(handle, device, _dtypes.size_of(dtype, math.prod(shape)))
        self._dtype = dtype
        self._shape = shape

    @property
    def dtype(self) -> str:
        """The name of the element type, such as "float32"."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    def numpy(self, *, copy: bool | None = True) -> NDArray[Any]:
        """Waits for the default queue, then returns a copy of the elements as a NumPy array.

        `copy=False` shares the memory instead, and raises `BufferError` if the host cannot address
        it.
        """
        import numpy

        try:
            dtype = numpy.dtype(self._dtype)
        except TypeError:
            dtype = None
        if dtype is None or dtype.itemsize * self.size != self.nbytes:
            raise TypeError(
                f"NumPy has no {self._dtype}; use as_array to view its bits as integers"
            )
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
        if self._device and not self.info.host_pointer:
            info = self._device.info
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
        """Exports the array. Unless `stream` is -1, this first waits for the default queue."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the array is on {self._location()}; numpy() copies it to the host")
        source: Buffer = self
        if copy:
            if not self._device:
                raise BufferError("the tensor is still in its file; load it into a device first")
            flags = tg.MEM_HOST if self.info.host_pointer else 0
            source = Buffer(self._device._allocate(self.nbytes, flags), self._device, self.nbytes)
            call(lib.tg_copy, None, source._handle, 0, self._handle, 0, self.nbytes)
        if _dlpack.must_wait(stream, self.__dlpack_device__()[0]) or copy:
            self._sync_default_queue()
        is_legacy = max_version is None or max_version[0] < 1
        return _dlpack.export(source._handle, self._dtype, self._shape, is_legacy, bool(copy))

    def __repr__(self) -> str:
        return f"<tgrt.Array of {self._dtype}{list(self._shape)} on {self._location()}>"

    def _check_host_data(self, view: memoryview, offset: int | None) -> memoryview:
        """Checks `view` against the whole array or, given an `offset`, against a part of it."""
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
        # A part is either flat or a number of whole rows.
        row = shape[1:]
        row_bytes = view.itemsize * math.prod(row)
        if row and self._shape[-len(row) :] != row:
            raise ValueError(
                f"data of shape {shape} is not rows of an array of shape {self._shape}"
            )
        if row_bytes and offset % row_bytes:
            raise ValueError(
                f"the offset is in bytes, and {offset} is not a multiple of {row_bytes}"
            )
        return view


def same_layout(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Whether two shapes are equal or one is the other flattened, ignoring axes of length 1."""
    a, b = (tuple(length for length in shape if length != 1) for shape in (a, b))
    return a == b or (min(len(a), len(b)) <= 1 and math.prod(a) == math.prod(b))


def shape_and_size(shape: Shape, dtype: str) -> tuple[tuple[int, ...], int]:
    """Returns `shape` as a tuple, and the size in bytes of an array with that shape."""
    lengths = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    if not all(0 <= length < 1 << 63 for length in lengths):
        raise ValueError(f"the shape {lengths} has a length that is negative or too large")
    return lengths, _dtypes.size_of(dtype, math.prod(lengths))
