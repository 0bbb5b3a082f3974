"""Bundles, which are exported models, and the instances that run them."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any

from . import _abi, _dtypes, _host
from . import _constants as tg
from ._buffer import Array, Buffer
from ._device import Device
from ._errors import NotFoundError, UnsupportedError
from ._interrupts import interruptible_compile
from ._library import StrPath, call, create, decode, encode, failure, filled, lib, query
from ._object import Object, handle_of
from ._ports import BundleTensor, Ports, Shape, axis_has, c_name, expectation, integer, is_dynamic
from ._queue import Queue

_ROLES = {
    tg.ROLE_INPUT: "input",
    tg.ROLE_OUTPUT: "output",
    tg.ROLE_VARIABLE: "variable",
    tg.ROLE_STATE: "state",
    tg.ROLE_WEIGHT: "weight",
    tg.ROLE_ARENA: "arena",
}
_ZERO = filled(_abi.tg_alloc_options, flags=tg.MEM_ZERO)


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
        infos = [
            query(lib.tg_bundle_describe, _abi.tg_bundle_tensor_info, self._handle, index)
            for index in range(info.tensor_count)
        ]
        self.tensors = tuple(_describe(infos, index) for index in range(len(infos)))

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


def _describe(infos: list[_abi.tg_bundle_tensor_info], index: int) -> BundleTensor:
    info = infos[index]
    if info.dtype not in _dtypes.NAMES or info.role not in _ROLES:
        raise UnsupportedError(f"tensor {index} has an unknown dtype or role; upgrade tgrt")

    def axis(number: int) -> int | str | None:
        code = info.axes[number] if info.axes else tg.AXIS_FIXED
        if code == tg.AXIS_FIXED:
            return int(info.shape[number])
        return None if code == tg.AXIS_COMPUTED else decode(infos[code].name)

    return BundleTensor(
        decode(info.name),
        _ROLES[info.role],
        None if info.function is None else decode(info.function),
        _dtypes.NAMES[info.dtype],
        tuple(info.shape[: info.rank]),
        info.size,
        (info.min, info.max) if info.role == tg.ROLE_VARIABLE else None,
        tuple(map(axis, range(info.rank))),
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
        self._ports = {name: Ports(name, bundle.tensors) for name in bundle.functions}

    def bind(self, name: str, value: Buffer | int, function: str | None = None) -> None:
        """Sets the buffer of an input or output, or the value of a variable, for later runs."""
        ports = self._ports_of(function).by_name
        if name not in ports:
            raise NotFoundError(f"cannot bind {name!r}: the function has only {list(ports)}")
        argument = _argument(ports[name], value)
        call(lib.tg_instance_bind, self._handle, c_name(function), c_name(name), argument)

    def buffer(self, name: str, function: str | None = None) -> Array:
        """Returns the array behind an input, an output, or a named state tensor or weight.

        An input or output that is not bound yet gets a newly allocated buffer. A dynamic tensor's
        array is flat and covers its whole buffer, since its shape differs from run to run.
        """
        handle = create(lib.tg_instance_buffer, self._handle, c_name(function), c_name(name))
        is_known = function is not None or len(self._ports) == 1
        ports = self._ports_of(function).by_name if is_known else {}
        tensor = ports.get(name) or self._shared[name]
        with Buffer(handle, self.device, tensor.nbytes) as whole:
            if not is_dynamic(tensor):
                return whole.as_array(tensor.dtype, tensor.shape)
            nbytes = query(lib.tg_buffer_query, _abi.tg_buffer_info, handle).size
            return whole.as_array(tensor.dtype, 8 * nbytes // (_dtypes.CODES[tensor.dtype] >> 8))

    def shape(self, name: str, function: str | None = None, /, **variables: int) -> Shape:
        """Returns the shape of an input or output. `variables` override those that are bound."""
        ports = self._ports_of(function)
        if name not in ports.by_name:
            raise NotFoundError(f"there is no {name!r}: the function has {list(ports.by_name)}")
        known = {port.name: port for port in ports.variables}
        if unknown := [given for given in variables if given not in known]:
            raise TypeError(f"{unknown[0]!r} is not a variable; the function has {list(known)}")
        values = {given: integer(known[given], value) for given, value in variables.items()}
        return self._shape(ports, ports.by_name[name], ports.bindings(values, []), len(values))

    def run(self, function: str | None = None, *, queue: Queue | None = None) -> None:
        """Queues a run of `function` with the current bindings."""
        call(lib.tg_instance_run, _queue(queue), self._handle, c_name(function))

    def reset(self, *, queue: Queue | None = None) -> None:
        """Queues a reset of all state tensors to their initial values."""
        call(lib.tg_instance_reset, _queue(queue), self._handle)

    def __call__(self, function: str | None = None, /, **inputs: Any) -> dict[str, Any]:
        """Runs `function` on copies of `inputs`, waits, and returns copies of its outputs by name.

        Give every input and variable by keyword. A variable that is an axis of an input may be left
        out. The outputs are NumPy arrays, or `Array`s for dtypes that NumPy lacks. Several threads
        may call one instance at once.

        The arguments stay bound afterwards, unless the function has dynamic tensors, in which case
        the bindings do not change.
        """
        ports = self._ports_of(function)
        ports.check_names(inputs)
        data = {port.name: self._data(port, inputs[port.name]) for port in ports.inputs}
        shapes = {name: value.shape or () for name, value in data.items()}
        variables = ports.infer(inputs, shapes)
        # Waiting here, where Ctrl-C works, means that the writes do not have to wait.
        self.device.queue.sync()
        buffers = {name: self._upload(value) for name, value in data.items()}
        bindings = ports.bindings(variables, ports.inputs + ports.outputs)
        self._complete_shapes(ports, shapes, bindings, len(variables))
        for port in ports.outputs:
            nbytes = _dtypes.size_of(port.dtype, math.prod(shapes[port.name]))
            buffers[port.name] = self._allocate(nbytes, _ZERO)
        for index, buffer in enumerate(buffers.values(), len(variables)):
            bindings[index].value.value.buffer = buffer._handle
        _check(
            lib.tg_instance_run_with(None, self._handle, ports.function, bindings, len(bindings))
        )
        if not ports.is_dynamic:
            self._adopt(ports, bindings, buffers)
        self.device.queue.sync()
        return {p.name: _download(buffers[p.name], p.dtype, shapes[p.name]) for p in ports.outputs}

    def _data(self, port: BundleTensor, value: Any) -> memoryview | Array:
        """Returns a view of `value` if it is host memory of the right dtype, or else a copy."""
        try:
            view = _host.view_of(value)
            if _dtypes.of_view(view) == port.dtype:
                return view
        except TypeError:
            pass
        try:
            return self.device.array(value, port.dtype)
        except TypeError as cause:
            raise TypeError(f"{expectation(port)}: {cause}") from None

    def _allocate(self, nbytes: int, options: _abi.tg_alloc_options | None) -> Buffer:
        handle = c_void_p()
        _check(lib.tg_alloc(self.device._handle, nbytes, options, byref(handle)))
        return Buffer(handle.value or 0, self.device, nbytes)

    def _upload(self, data: memoryview | Array) -> Buffer:
        if isinstance(data, Array):
            return data
        buffer, view = self._allocate(data.nbytes, None), _host.dense(data)
        _check(lib.tg_write(buffer._handle, 0, _host.address_of(view), view.nbytes))
        return buffer

    def _shape(self, ports: Ports, port: BundleTensor, bindings: Any, count: int) -> Shape:
        """Returns the shape of `port`, given the first `count` of `bindings`."""
        rank, names = len(port.shape), (ports.function, ports.c_names[port.name])
        shape, found = (c_uint64 * rank)(), c_size_t()
        _check(lib.tg_instance_shape(self._handle, *names, bindings, count, shape, rank, found))
        return tuple(shape[:])

    def _complete_shapes(
        self, ports: Ports, shapes: dict[str, Shape], bindings: Any, count: int
    ) -> None:
        """Checks the inputs' computed lengths, and adds the outputs' shapes to `shapes`."""
        for port in ports.inputs:
            if None in port.axes:
                for index, wanted in enumerate(self._shape(ports, port, bindings, count)):
                    if (length := shapes[port.name][index]) != wanted:
                        raise ValueError(
                            f"{axis_has(port, index, length)}, but the variables give {wanted}"
                        )
        for port in ports.outputs:
            varies = is_dynamic(port)
            shapes[port.name] = self._shape(ports, port, bindings, count) if varies else port.shape

    def _adopt(self, ports: Ports, bindings: Any, buffers: Mapping[str, Buffer]) -> None:
        """Updates the instance as if a call, whose buffers were private, had used its bindings."""
        for binding in bindings[: len(bindings) - len(ports.outputs)]:
            _check(lib.tg_instance_bind(self._handle, ports.function, binding.name, binding.value))
        for port in ports.outputs:
            handle = create(
                lib.tg_instance_buffer, self._handle, ports.function, ports.c_names[port.name]
            )
            with Buffer(handle, self.device, port.nbytes) as bound:
                self.device.queue.copy(bound, buffers[port.name])

    def _ports_of(self, function: str | None) -> Ports:
        names = list(self._ports)
        if function is None and len(names) != 1:
            raise TypeError(f"name one of the bundle's functions, which are {names}")
        if function is not None and function not in self._ports:
            raise NotFoundError(f"there is no function {function!r}, only {names}")
        return self._ports[names[0] if function is None else function]


def _check(status: int) -> None:
    """Raises the error of a C call. This is cheaper than `call`, for integers known to fit."""
    if status:
        raise failure(status)


def _download(output: Buffer, dtype: str, shape: Shape) -> Any:
    if dtype not in _dtypes.FORMATS:
        return output.as_array(dtype, shape)
    import numpy

    array = numpy.empty(shape, dtype)
    _check(lib.tg_read(output._handle, 0, _host.address_of(array.data), output.nbytes))
    return array


def _queue(queue: Queue | None) -> int | None:
    return None if queue is None else handle_of(queue, Queue)


def _argument(port: BundleTensor, value: Any) -> _abi.tg_arg:
    if port.role == "variable":
        return _abi.tg_arg(tg.ARG_I64, 0, _abi.tg_value(i=integer(port, value)))
    if isinstance(value, Array) and (
        value.dtype != port.dtype or (value.shape != port.shape and not is_dynamic(port))
    ):
        error = ValueError if value.dtype == port.dtype else TypeError
        raise error(f"{expectation(port)}, not {value.dtype}{list(value.shape)}")
    return _abi.tg_arg(tg.ARG_BUFFER, 0, _abi.tg_value(buffer=handle_of(value, Buffer)))
