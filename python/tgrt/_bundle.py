"""Bundles, which are exported models, and the instances that run them."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterable, Mapping
from ctypes import c_void_p
from typing import Any, NamedTuple

from . import _abi, _dtypes
from . import _constants as tg
from ._buffer import Array, Buffer
from ._device import Device
from ._errors import NotFoundError, UnsupportedError
from ._interrupts import interruptible_compile
from ._library import StrPath, call, create, decode, encode, filled, lib, query
from ._object import Object, handle_of
from ._queue import Queue

_ROLES = {
    tg.ROLE_INPUT: "input",
    tg.ROLE_OUTPUT: "output",
    tg.ROLE_VARIABLE: "variable",
    tg.ROLE_STATE: "state",
    tg.ROLE_WEIGHT: "weight",
    tg.ROLE_ARENA: "arena",
}


class BundleTensor(NamedTuple):
    """Describes one tensor of a bundle.

    A tensor whose `role` is "input", "output" or "variable" belongs to the function named by
    `function`. The roles "state", "weight" and "arena" are shared by all functions, and their
    `name` may be empty. `range` is a variable's minimum and maximum.
    """

    name: str
    role: str
    function: str | None
    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    range: tuple[int, int] | None


class Bundle(Object):
    """An exported model. It holds native code, so trust it as you would a shared library.

    With a `device`, the file is validated and loaded, and `instantiate` makes it runnable. With no
    device, only the `functions` and `tensors` attributes are usable.

    `trust_weights` skips verifying the weights' checksums. `map_weights` memory-maps the weights on
    the CPU so that processes share them; while it is mapped, replace the file only by renaming
    another over it.
    """

    _free = lib.tg_bundle_free

    def __init__(
        self,
        path: StrPath,
        device: Device | None = None,
        *,
        trust_weights: bool = False,
        map_weights: bool = False,
    ) -> None:
        name = encode(path, "the path")
        if device is None:
            super().__init__(create(lib.tg_bundle_open, name))
        else:
            flags = tg.BUNDLE_TRUST_WEIGHTS if trust_weights else 0
            flags |= tg.BUNDLE_MAP_WEIGHTS if map_weights else 0
            options = filled(_abi.tg_bundle_options, flags=flags)
            with interruptible_compile():
                handle = create(lib.tg_bundle_load, handle_of(device, Device), name, options)
                super().__init__(handle)
        info = query(lib.tg_bundle_query, _abi.tg_bundle_info, self._handle)
        self.device = device
        self.functions = tuple(map(decode, info.functions[: info.function_count]))
        self.tensors = tuple(map(self._describe, range(info.tensor_count)))

    @staticmethod
    def write(path: StrPath, manifest: Mapping[str, Any], blobs: Iterable[Buffer]) -> None:
        """Creates or replaces a bundle file atomically. `manifest` refers to `blobs` by index."""
        buffers = list(blobs)
        handles = (c_void_p * len(buffers))(*(handle_of(blob, Buffer) for blob in buffers))
        text = json.dumps(manifest, separators=(",", ":")).encode()
        call(lib.tg_bundle_write, encode(path, "the path"), text, handles, len(buffers))

    def instantiate(self) -> Instance:
        """Returns a new instance, which shares the weights and has its own, freshly reset state."""
        return Instance(create(lib.tg_instance_create, self._handle), self)

    def _describe(self, index: int) -> BundleTensor:
        info = query(lib.tg_bundle_describe, _abi.tg_bundle_tensor_info, self._handle, index)
        if info.dtype not in _dtypes.NAMES or info.role not in _ROLES:
            raise UnsupportedError(f"tensor {index} has an unknown dtype or role; upgrade tgrt")
        return BundleTensor(
            decode(info.name),
            _ROLES[info.role],
            None if info.function is None else decode(info.function),
            _dtypes.NAMES[info.dtype],
            tuple(info.shape[: info.rank]),
            info.size,
            (info.min, info.max) if info.role == tg.ROLE_VARIABLE else None,
        )


class Instance(Object):
    """A runnable copy of a bundle, made by `Bundle.instantiate`. Call it to run a function.

    Every `function` argument may be None if the bundle has only one function.
    """

    _free = lib.tg_instance_free

    def __init__(self, handle: int, bundle: Bundle) -> None:
        super().__init__(handle)
        assert bundle.device
        self.device = bundle.device
        self._shared = {t.name: t for t in bundle.tensors if t.function is None}
        self._ports = {
            function: {t.name: t for t in bundle.tensors if t.function == function}
            for function in bundle.functions
        }

    def bind(self, name: str, value: Buffer | int, function: str | None = None) -> None:
        """Sets the buffer of an input or output, or the value of a variable, for later runs."""
        ports = self._ports_of(function)
        if name not in ports:
            raise NotFoundError(f"cannot bind {name!r}: the function has only {list(ports)}")
        argument = _argument(ports[name], value)
        call(lib.tg_instance_bind, self._handle, _name(function), _name(name), argument)

    def buffer(self, name: str, function: str | None = None) -> Array:
        """Returns the array behind an input, an output, or a named state tensor or weight.

        An input or output that is not bound yet gets a newly allocated buffer.
        """
        handle = create(lib.tg_instance_buffer, self._handle, _name(function), _name(name))
        is_known = function is not None or len(self._ports) == 1
        ports = self._ports_of(function) if is_known else {}
        tensor = ports.get(name) or self._shared[name]
        with Buffer(handle, self.device, tensor.nbytes) as whole:
            return whole.as_array(tensor.dtype, tensor.shape)

    def run(self, function: str | None = None, *, queue: Queue | None = None) -> None:
        """Queues a run of `function` with the current bindings."""
        call(lib.tg_instance_run, _queue(queue), self._handle, _name(function))

    def reset(self, *, queue: Queue | None = None) -> None:
        """Queues a reset of all state tensors to their initial values."""
        call(lib.tg_instance_reset, _queue(queue), self._handle)

    def __call__(self, function: str | None = None, /, **inputs: Any) -> dict[str, Any]:
        """Runs `function` on copies of `inputs`, waits, and returns copies of its outputs by name.

        Give every input and variable by keyword. They stay bound afterwards. The outputs are NumPy
        arrays, or `Array`s for dtypes that NumPy lacks. Several threads may call one instance at
        once.
        """
        ports = self._ports_of(function)
        wanted = [name for name, port in ports.items() if port.role != "output"]
        if inputs.keys() != set(wanted):
            raise TypeError(f"the function takes {wanted}, but was given {list(inputs)}")
        values = {name: self._prepare(port, inputs.get(name)) for name, port in ports.items()}
        pairs = [
            _abi.tg_binding(_name(n), _argument(ports[n], value)) for n, value in values.items()
        ]
        bindings = (_abi.tg_binding * len(pairs))(*pairs)
        call(lib.tg_instance_run_with, None, self._handle, _name(function), bindings, len(pairs))
        # The run used private buffers so that other threads could not interfere. Now update the
        # instance's bindings as if it had used them.
        for name, value in values.items():
            if name in inputs:
                self.bind(name, value, function)
            else:
                self.device.queue.copy(self.buffer(name, function), value)
        self.device.queue.sync()
        return {name: _download(value) for name, value in values.items() if name not in inputs}

    def _prepare(self, port: BundleTensor, value: Any) -> Any:
        """Returns the private buffer, or the integer, that one call binds to `port`."""
        if port.role == "output":
            return self.device.zeros(port.shape, port.dtype)
        if port.role == "variable":
            return value
        try:
            return self.device.array(value, port.dtype)
        except TypeError as cause:
            raise TypeError(f"{_expectation(port)}: {cause}") from None

    def _ports_of(self, function: str | None) -> dict[str, BundleTensor]:
        names = list(self._ports)
        if function is None and len(names) != 1:
            raise TypeError(f"name one of the bundle's functions, which are {names}")
        if function is not None and function not in self._ports:
            raise NotFoundError(f"there is no function {function!r}, only {names}")
        return self._ports[names[0] if function is None else function]


def _download(output: Array) -> Any:
    return output.numpy() if output.dtype in _dtypes.FORMATS else output


def _name(name: str | None) -> bytes | None:
    return None if name is None else encode(name.encode(), "the name")


def _queue(queue: Queue | None) -> int | None:
    return None if queue is None else handle_of(queue, Queue)


def _expectation(port: BundleTensor) -> str:
    what = "an integer" if port.role == "variable" else f"{port.dtype}{list(port.shape)}"
    return f"{port.role} {port.name!r} takes {what}"


def _argument(port: BundleTensor, value: Any) -> _abi.tg_arg:
    if port.role == "variable":
        if not hasattr(value, "__index__"):
            raise TypeError(f"{_expectation(port)}, not {type(value).__name__}")
        number = filled(_abi.tg_value, i=operator.index(value))  # type: ignore[type-var]
        return _abi.tg_arg(tg.ARG_I64, 0, number)
    if isinstance(value, Array) and (value.dtype, value.shape) != (port.dtype, port.shape):
        error = ValueError if value.dtype == port.dtype else TypeError
        raise error(f"{_expectation(port)}, not {value.dtype}{list(value.shape)}")
    return _abi.tg_arg(tg.ARG_BUFFER, 0, _abi.tg_value(buffer=handle_of(value, Buffer)))
