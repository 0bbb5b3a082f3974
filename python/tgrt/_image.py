"""Samplers, and the names of the types and channels of images."""

from __future__ import annotations

from typing import TypeVar

from . import _constants as tg

_Value = TypeVar("_Value")

# The code of each type of image, and whether its array has a depth and a height.
KINDS = {
    "1d": (tg.IMAGE_1D, False, False),
    "1d_buffer": (tg.IMAGE_1D_BUFFER, False, False),
    "1d_array": (tg.IMAGE_1D_ARRAY, True, False),
    "2d": (tg.IMAGE_2D, False, True),
    "2d_array": (tg.IMAGE_2D_ARRAY, True, True),
    "3d": (tg.IMAGE_3D, True, True),
}
# The code of each order of channels, and the array elements in a pixel.
CHANNELS = {
    "RGBA": (tg.CHANNELS_RGBA, 4),
    "R": (tg.CHANNELS_R, 1),
    "A": (tg.CHANNELS_A, 1),
    "RG": (tg.CHANNELS_RG, 2),
    "RA": (tg.CHANNELS_RA, 2),
    "BGRA": (tg.CHANNELS_BGRA, 4),
    "ARGB": (tg.CHANNELS_ARGB, 4),
    "INTENSITY": (tg.CHANNELS_INTENSITY, 1),
    "LUMINANCE": (tg.CHANNELS_LUMINANCE, 1),
    "DEPTH": (tg.CHANNELS_DEPTH, 1),
    "SRGBA": (tg.CHANNELS_SRGBA, 4),
    "SBGRA": (tg.CHANNELS_SBGRA, 4),
    "RGB565": (tg.CHANNELS_RGB565, 1),
    "RGB555": (tg.CHANNELS_RGB555, 1),
    "RGB101010": (tg.CHANNELS_RGB101010, 1),
}
_ADDRESS_MODES = {
    "none": 0,
    "clamp_to_edge": tg.SAMPLER_CLAMP_TO_EDGE,
    "clamp": tg.SAMPLER_CLAMP,
    "repeat": tg.SAMPLER_REPEAT,
    "mirrored_repeat": tg.SAMPLER_MIRRORED_REPEAT,
}
_FILTERS = {"nearest": tg.SAMPLER_NEAREST, "linear": tg.SAMPLER_LINEAR}


def look_up(what: str, name: str, table: dict[str, _Value]) -> _Value:
    if name not in table:
        raise ValueError(f"{what} is {name!r}, but must be one of {', '.join(table)}")
    return table[name]


class Sampler:
    """A kernel argument for an OpenCL `sampler_t`.

    `address` is "none", "clamp_to_edge", "clamp", "repeat" or "mirrored_repeat", and `filter` is
    "nearest" or "linear". With `normalized`, coordinates run from 0 to 1 across the image; the two
    repeating modes need it.
    """

    def __init__(
        self, address: str = "none", filter: str = "nearest", normalized: bool = False
    ) -> None:
        self._flags = look_up("address", address, _ADDRESS_MODES)
        self._flags |= look_up("filter", filter, _FILTERS)
        self._flags |= tg.SAMPLER_NORMALIZED if normalized else 0
