"""Loads many buffers at once with progress reports, and reads safetensors models."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from . import _abi, _dtypes
from . import _constants as tg
from ._buffer import Array, Buffer
from ._device import Device
from ._errors import UnsupportedError
from ._library import StrPath, call, create, decode, encode, filled, lib, query
from ._object import Object
from ._queue import copy_arguments

Progress = Callable[[int, int], object]
_Result = TypeVar("_Result")


def _run_cancellable(work: Callable[[Any], _Result], progress: Progress | None) -> _Result:
    """Runs `work(options)`. Ctrl-C, or an exception in `progress`, stops it at its next report.

    The work runs on another thread. On the main thread, KeyboardInterrupt would be raised on entry
    to the ctypes callback, where nothing can catch it.
    """
    raised: list[BaseException] = []
    results: list[_Result] = []
    finished = threading.Event()

    def report(user: int, done: int, total: int) -> int:
        try:
            if progress and not raised:
                progress(done, total)
        except BaseException as exception:
            raised.append(exception)
        return tg.ERROR_CANCELLED if raised else tg.OK

    def run() -> None:
        try:
            results.append(work(filled(_abi.tg_load_options, progress=_abi.tg_progress(report))))
        except BaseException as exception:
            raised.append(exception)
        finished.set()

    try:
        threading.Thread(target=run, name="tgrt load").start()
        finished.wait()
    except BaseException as interruption:
        raised.insert(0, interruption)
        finished.wait(1)
    if raised:
        raise raised[0]
    return results[0]


def load(copies: Iterable[tuple[Buffer, Buffer]], progress: Progress | None = None) -> None:
    """Performs many `(dst, src)` copies in one pipeline, in any order, and waits for them.

    `progress(done, total)` receives byte counts on another thread, and may raise to stop the load.
    """
    pairs = list(copies)
    listed = [_abi.tg_load_item(*copy_arguments(dst, src)) for dst, src in pairs]
    items = (_abi.tg_load_item * len(listed))(*listed)
    for buffer in {buffer.device: buffer for pair in pairs for buffer in pair}.values():
        buffer._sync_default_queue()
    _run_cancellable(lambda options: call(lib.tg_load, items, len(pairs), options), progress)


class Tensors(Object, Mapping[str, Array]):
    """A safetensors model as a mapping from names to arrays.

    `path` is a file, the index of a sharded model, or a folder. With a `device`, the tensors are
    loaded onto it, and `progress` works as in `load`. With no device, the arrays are read-only
    views of the files. `metadata` is the file's metadata, and `nbytes` is the size of all the
    tensors.
    """

    _free = lib.tg_tensors_free

    def __init__(
        self, path: StrPath, device: Device | None = None, progress: Progress | None = None
    ) -> None:
        name = encode(path, "the path")
        self.device = device
        if device is None:
            super().__init__(create(lib.tg_tensors_open, name))
        else:
            device.queue.sync()

            def work(options: Any) -> None:
                Object.__init__(self, create(lib.tg_tensors_load, device._handle, name, options))

            _run_cancellable(work, progress)
        info = query(lib.tg_tensors_query, _abi.tg_tensors_info, self._handle)
        self.nbytes: int = info.size
        # A metadata value that is not a JSON string is kept as JSON text.
        self.metadata = dict(map(self._metadata, reversed(range(info.metadata_count))))
        described = map(self._describe, range(info.count))
        self._indices = {_text(t.name, t.name_size): index for index, t in enumerate(described)}

    def __getitem__(self, name: str) -> Array:
        index = self._indices[name]
        info = self._describe(index)
        if info.dtype not in _dtypes.NAMES:
            raise UnsupportedError(f"tensor {name!r} has an unknown dtype; upgrade tgrt")
        handle = create(lib.tg_tensors_view, self._handle, index)
        return Array(handle, self.device, _dtypes.NAMES[info.dtype], tuple(info.shape[: info.rank]))

    def __iter__(self) -> Iterator[str]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)

    def _describe(self, index: int) -> _abi.tg_tensor_info:
        return query(lib.tg_tensors_describe, _abi.tg_tensor_info, self._handle, index)

    def _metadata(self, index: int) -> tuple[str, str]:
        info = query(lib.tg_tensors_metadata, _abi.tg_metadata_info, self._handle, index)
        return _text(info.key, info.key_size), _text(info.value, info.value_size)


def _text(address: int, size: int) -> str:
    return decode(ctypes.string_at(address, size))
