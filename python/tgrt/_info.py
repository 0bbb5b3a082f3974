"""The results of querying a device and its memory pool."""

from typing import NamedTuple

from . import _abi
from . import _constants as tg
from ._binary import LANGUAGES
from ._library import decode, lib, query


class DeviceInfo(NamedTuple):
    """A device's properties and limits. See `tg_device_info` in tgrt.h for each field."""

    name: str
    kind: str
    description: str
    architecture: str
    host_visible: bool
    gpu: bool
    simulated: bool
    memory_size: int
    max_buffer_size: int
    alignment: int
    languages: tuple[str, ...]
    native_language: str | None
    compute_units: int
    max_arguments: int
    max_groups: tuple[int, ...]
    max_local_size: int
    max_shared_bytes: int
    native_context: int
    native_device: int
    max_image_size: tuple[int, ...]
    image_pitch_alignment: int


class PoolInfo(NamedTuple):
    """The statistics of a device's memory pool. See `tg_pool_info` in tgrt.h for each field."""

    used_bytes: int
    peak_bytes: int
    cached_bytes: int
    limit_bytes: int
    hits: int
    misses: int


def of_device(device: int) -> DeviceInfo:
    info = query(lib.tg_device_query, _abi.tg_device_info, device)
    fields = {name: getattr(info, name, None) for name in DeviceInfo._fields}
    names = {code: name for name, code in LANGUAGES.items()}
    return DeviceInfo._make(fields.values())._replace(
        name=decode(info.name),
        kind=decode(info.kind),
        description=decode(info.description),
        architecture=decode(info.architecture),
        host_visible=bool(info.flags & tg.DEVICE_HOST_VISIBLE),
        gpu=bool(info.flags & tg.DEVICE_GPU),
        simulated=bool(info.flags & tg.DEVICE_SIMULATED),
        languages=tuple(name for code, name in names.items() if info.languages >> code & 1),
        native_language=names.get(info.native_language),
        max_groups=tuple(info.max_groups),
        max_image_size=tuple(info.max_image_size),
    )


def of_pool(device: int) -> PoolInfo:
    info = query(lib.tg_pool_query, _abi.tg_pool_info, device)
    return PoolInfo._make(getattr(info, name) for name in PoolInfo._fields)
