"""Section 8 of the OpenCL specification in NumPy: pixel formats, addressing and filtering."""

import itertools

import numpy as np

# For each order: its code, and the channel that each of red, green, blue and alpha comes from.
ORDERS = {
    "R": (0x10B0, "0..."),
    "A": (0x10B1, "...0"),
    "RG": (0x10B2, "01.."),
    "RA": (0x10B3, "0..1"),
    "RGB565": (0x10B4, "012."),
    "RGB555": (0x10B4, "012."),
    "RGB101010": (0x10B4, "012."),
    "RGBA": (0x10B5, "0123"),
    "BGRA": (0x10B6, "2103"),
    "ARGB": (0x10B7, "1230"),
    "INTENSITY": (0x10B8, "0000"),
    "LUMINANCE": (0x10B9, "000."),
    "SRGBA": (0x10C1, "0123"),
    "SBGRA": (0x10C2, "2103"),
}
# The first bit and the largest value of red, green and blue.
PACKED = {
    "RGB565": ([11, 5, 0], [31, 63, 31]),
    "RGB555": ([10, 5, 0], [31, 31, 31]),
    "RGB101010": ([20, 10, 0], [1023, 1023, 1023]),
}


def decode(pixels, order, normalized):
    """Returns the four components of each pixel."""
    values = pixels.astype(np.float64)
    if order in PACKED:
        values = (pixels >> np.array(PACKED[order][0]) & PACKED[order][1]) / PACKED[order][1]
    elif normalized:
        values = np.maximum(values / np.iinfo(pixels.dtype).max, -1)
    colours = np.zeros((*pixels.shape[:-1], 4)) + np.array([0, 0, 0, 1])
    for component, channel in enumerate(ORDERS[order][1]):
        if channel != ".":
            colours[..., component] = values[..., int(channel)]
    if order.startswith("S"):
        x = colours[..., :3]
        colours[..., :3] = np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
    return colours


def encode(colours, order, dtype, normalized):
    """Returns the pixels that writing `colours` stores."""
    colours, sources = colours.copy(), ORDERS[order][1]
    if order.startswith("S"):
        x = np.clip(np.nan_to_num(colours[..., :3].astype(np.float64)), 0, 1)
        colours[..., :3] = np.where(x < 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)
    values = colours[..., [sources.index(name) for name in sorted(set(sources) - {"."})]]
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    if not normalized:
        return np.clip(values.astype(np.int64), limits.min, limits.max).astype(dtype)
    scale = np.float32(PACKED[order][1] if order in PACKED else limits.max)
    whole = np.rint(np.clip(np.nan_to_num(values), -2, 1) * scale).clip(limits.min).astype(int)
    if order in PACKED:
        whole = (whole << PACKED[order][0]).sum(axis=-1, keepdims=True)
    return whole.astype(dtype)


def taps(s, size, address, linear, normalized):
    """Returns the index and the weight of each pixel that coordinate `s` reads along one axis."""
    if address == "repeat":
        s = s - np.floor(s)
    elif address == "mirrored_repeat":
        s = abs(s - 2 * np.rint(s / 2))
    u = (s * size if normalized else s) - 0.5 * linear
    first, fraction = int(np.floor(u)), u - np.floor(u)
    found = [(first, 1 - fraction), (first + 1, fraction)] if linear else [(first, 1)]
    if address == "repeat":
        return [(index % size, weight) for index, weight in found]
    # The specification leaves a coordinate outside the image undefined for "none".
    if address == "clamp" or (address == "none" and not linear):
        return found
    return [(min(max(index, 0), size - 1), weight) for index, weight in found]


def sample(colours, is_array, at, address, linear, normalized):
    """Reads an RGBA image. The axes of `colours` are in the reverse order of the coordinate's."""
    if is_array:
        colours = colours[int(np.clip(np.rint(at[colours.ndim - 2]), 0, len(colours) - 1))]
    sizes = colours.shape[-2::-1]
    axes = [
        taps(float(s), size, address, linear, normalized)
        for s, size in zip(at, sizes, strict=False)
    ]
    total = np.zeros(4)
    for corner in itertools.product(*axes):
        indices, weights = zip(*corner, strict=True)
        if all(0 <= index < size for index, size in zip(indices, sizes, strict=True)):
            total += np.prod(weights) * colours[indices[::-1]]
    return total
