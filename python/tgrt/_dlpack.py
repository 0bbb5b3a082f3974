"""Imports and exports DLPack capsules, in both the 1.x format and the legacy format."""

from __future__ import annotations

import ctypes
import math
import sys
from ctypes import (
    POINTER,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from typing import Any

from . import _dtypes, _leases
from ._errors import UnsupportedError
from ._library import create, lib

CPU = 1
GPUS = {"CUDA": 2, "HIP": 10}
_READ_ONLY, _COPIED, _PADDED = 1, 2, 4
# The `stream` argument with which a consumer asks the producer not to synchronize.
_NO_SYNC = -1
_VERSIONED, _LEGACY = b"dltensor_versioned", b"dltensor"
# Leaked on purpose: a capsule points to its name without owning it, and may outlive this module.
ctypes.pythonapi.Py_IncRef(py_object(_VERSIONED))
ctypes.pythonapi.Py_IncRef(py_object(_LEGACY))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


class Legacy(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("context", c_void_p), ("deleter", c_void_p))


def _capsule_function(name: str, *types: Any) -> Any:
    return ctypes.PYFUNCTYPE(*types)((f"PyCapsule_{name}", ctypes.pythonapi))


_new = _capsule_function("New", py_object, c_void_p, c_char_p, c_void_p)
_is_named = _capsule_function("IsValid", c_int, py_object, c_char_p)
_pointer = _capsule_function("GetPointer", c_void_p, py_object, c_char_p)
_Deleter = ctypes.CFUNCTYPE(None, c_void_p)


class _Export(_leases.Lease):
    """Frees an exported tensor once its capsule is dropped or its consumer releases it.

    This replaces a capsule destructor. One written in Python would clear the exception that a
    consumer was raising at the time.
    """

    def __init__(self, exported: Versioned, is_legacy: bool) -> None:
        super().__init__(exported, Legacy(exported.tensor, None, _leases.RELEASE))
        self._exported, self._is_legacy = exported, is_legacy
        self._name = _LEGACY if is_legacy else _VERSIONED
        address = self.address if is_legacy else ctypes.addressof(exported)
        self.capsule = _new(address, self._name, None)

    def is_released(self) -> bool:
        # Check the reference count before the name: a consumer renames the capsule, then drops it.
        is_dropped = sys.getrefcount(self.capsule) <= 2
        if not _is_named(self.capsule, self._name):
            if not self._is_legacy:
                return True
            is_dropped = super().is_released()
        if is_dropped:
            _Deleter(self._exported.deleter)(ctypes.addressof(self._exported))
        return is_dropped


def must_wait(stream: object, device_type: int) -> bool:
    """Whether an export must wait for queued work, which makes the data ready on any `stream`."""
    if device_type == CPU or stream is None:
        return True
    if not isinstance(stream, int) or stream < _NO_SYNC:
        raise TypeError(f"stream must be None, -1 or a stream's handle as an int, not {stream!r}")
    return stream != _NO_SYNC


def export(buffer: int, dtype: str, shape: tuple[int, ...], is_legacy: bool, is_copy: bool) -> Any:
    lengths = (c_uint64 * len(shape))(*shape)
    try:
        address = create(lib.tg_dlpack_export, buffer, _dtypes.CODES[dtype], lengths, len(shape))
    except UnsupportedError as cause:
        raise BufferError(str(cause)) from None
    exported = Versioned.from_address(address)
    if is_legacy and exported.flags & _READ_ONLY:
        _Deleter(exported.deleter)(address)
        raise BufferError("the array is read-only, which DLPack before 1.0 cannot express")
    exported.flags |= _COPIED if is_copy else 0
    lease = _Export(exported, is_legacy)
    capsule = lease.capsule
    _leases.collect()
    _leases.watch(lease)
    return capsule


def take(producer: Any, stream: int | None) -> tuple[_leases.Lease, str, tuple[int, ...]]:
    """Returns a lease whose `record` is the producer's tensor in 1.x format, its dtype and shape.

    The lease holds the capsule without consuming it, so the capsule's own destructor calls the
    producer's deleter.
    """
    options = {} if stream is None else {"stream": stream}
    try:
        capsule = producer.__dlpack__(max_version=(1, 1), **options)
    except TypeError:
        capsule = producer.__dlpack__(**options)
    tensor_record = Versioned(version=(1, 1), deleter=_leases.RELEASE)
    if _is_named(capsule, _VERSIONED):
        received = Versioned.from_address(_pointer(capsule, _VERSIONED))
        if received.version[0] != 1:
            raise BufferError(f"the tensor's DLPack version is {received.version[0]}, not 1")
        tensor_record.flags, tensor_record.tensor = received.flags, received.tensor
    else:
        tensor_record.tensor = Legacy.from_address(_pointer(capsule, _LEGACY)).tensor
    return _leases.Lease(capsule, tensor_record), *_elements(tensor_record)


def _elements(managed: Versioned) -> tuple[str, tuple[int, ...]]:
    """Returns the dtype and shape of an array that has the same bytes as the tensor."""
    tensor = managed.tensor
    dtype, shape = _dtypes.NAMES.get(tensor.code + (tensor.bits << 8)), tensor.shape[: tensor.rank]
    is_padded = managed.flags & _PADDED and tensor.bits * tensor.lanes % 8
    takes_lanes = tensor.bits < 8 and tensor.lanes > 1 and not is_padded
    if dtype is None or (tensor.lanes != 1 and not takes_lanes):
        raise TypeError(
            f"DLPack type {tensor.code} of {tensor.lanes} x {tensor.bits} bits is not supported"
        )
    if is_padded:
        return "uint8", tuple(shape)
    if takes_lanes:
        shape = [*shape[:-1], math.prod(shape[-1:]) * tensor.lanes]
    # If the last element ends inside a byte, raise now, before libtgrt takes over the tensor.
    _dtypes.size_of(dtype, math.prod(shape))
    return dtype, tuple(shape)
