"""Reads piglit's program tests: OpenCL C with the arguments and results of each launch."""

import functools
import re
import shlex
from dataclasses import dataclass, field

import numpy as np

DTYPES = {
    **{"char": "i1", "short": "i2", "int": "i4", "long": "i8"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8"},
    **{"half": "f2", "float": "f4", "double": "f8"},
}
ARGUMENT = re.compile(
    r"(?P<index>\d+) (?:(?P<kind>buffer|image) )?(?P<type>[a-z]+)(?P<width>\d*)"
    r"(?:\[(?P<length>\d+)\])? (?P<values>.*?)(?P<properties> ?(?:image_type|normalized_).*?)?"
    r"(?: tolerance (?P<tolerance>\S+)(?P<ulp> ulp)?)?"
)


@dataclass
class Argument:
    index: int
    kind: str
    """One of "value", "buffer", "image" and "sampler"."""
    properties: dict
    data: np.ndarray | None = None
    """A row for each element, with the padding of a vector of three. None stands for NULL."""
    width: int = 1
    tolerance: float = 0
    in_ulps: bool = False


@dataclass
class Launch:
    settings: dict
    inputs: list = field(default_factory=list)
    outputs: list = field(default_factory=list)

    def sizes(self, key, default):
        """Returns a size for each dimension, or None if the test leaves it to the runtime."""
        words = self.settings.get(key, f"{default} {default} {default}").split()
        dimensions = int(self.settings.get("dimensions", 1))
        return None if words[0].upper() == "NULL" else [int(n, 0) for n in words[:dimensions]]


@dataclass
class Program:
    source: str
    settings: dict
    launches: list

    @property
    def flags(self):
        # piglit asks for the device's version of the language, which for PoCL is 1.2.
        version = max(12, int(self.settings.get("clc_version_min", 0)))
        options = self.settings.get("build_options", "")
        if "-cl-std" not in options:
            options += f" -cl-std=CL{version // 10}.{version % 10}"
        return tuple(shlex.split(options))


def is_set(settings, key):
    return settings.get(key) in ("1", "true")


def _integer(word):
    return int(word, 8 if re.fullmatch(r"[+-]?0\d+", word) else 0)


def _real(word):
    return float.fromhex(word) if "x" in word.lower() else float(word)


def _numbers(words, dtype):
    if dtype.kind != "f":
        return np.array([_integer(word) % 2**64 for word in words], np.uint64).astype(dtype)
    exact = np.array([_real(word) for word in words])
    with np.errstate(over="ignore"):
        rounded = exact.astype(dtype)
    # piglit converts to half by truncating.
    too_far = (dtype == np.float16) & (abs(rounded) > abs(exact))
    return np.where(too_far, np.nextafter(rounded, dtype.type(0)), rounded)


def parse_argument(text):
    parts = ARGUMENT.fullmatch(" ".join(text.split()))
    words = (parts["properties"] or "").split()
    properties = dict(zip(words[::2], words[1::2], strict=True))
    if parts["type"] == "sampler":
        return Argument(int(parts["index"]), "sampler", properties)
    dtype, width = np.dtype(DTYPES[parts["type"]]), int(parts["width"] or 1)
    length = int(parts["length"] or 1)
    if parts["kind"] == "image":
        length = int(properties["image_width"]) * int(properties["image_height"])
    data, values = np.zeros((length, 4 if width == 3 else width), dtype), parts["values"].split()
    match values[0].lower():
        case "null":
            data = None
        case "random":
            data = np.frombuffer(np.random.default_rng(0).bytes(data.nbytes), dtype)
            data = data.reshape(length, -1)
        case "repeat":
            data[:, :width] = np.resize(_numbers(values[1:], dtype), (length, width))
        case _:
            data[:, :width] = _numbers(values, dtype).reshape(length, width)
    kind, tolerance = parts["kind"] or "value", _real(parts["tolerance"] or "0")
    return Argument(
        int(parts["index"]), kind, properties, data, width, tolerance, bool(parts["ulp"])
    )


@functools.lru_cache(maxsize=1)
def parse(path):
    """Reads a `.cl` or `.program_test` file. The arguments stay text, for `parse_argument`."""
    source = text = path.read_text(errors="replace")
    if path.suffix == ".cl":
        comment = re.search(r"/\*!(.*)!\*/", text, re.S)
        text = comment[1] if comment else ""
    settings, launches = {}, []
    for line in re.sub(r"\\[ \t]*\n", " ", re.sub("#.*", "", text)).splitlines():
        key, _, value = (part.strip() for part in line.partition(":"))
        if key == "[test]":
            launches.append(Launch(settings | {"name": ""}))
        elif key == "arg_in":
            launches[-1].inputs.append(value)
        elif key == "arg_out":
            launches[-1].outputs.append(value)
        elif key not in ("", "[config]"):
            (launches[-1].settings if launches else settings)[key] = value
    if path.suffix != ".cl":
        source = (path.parent / settings["program_source_file"]).read_text()
    return Program(source, settings, launches)


def mismatch(expected, found):
    """Describes the first element of `found` that is outside the tolerance, or returns None."""
    want, got = (data[:, : expected.width].ravel() for data in (expected.data, found))
    if want.dtype.kind != "f":
        good = abs(want.astype(object) - got.astype(object)) <= int(expected.tolerance)
    elif expected.in_ulps and expected.tolerance >= 2 ** (np.finfo(want.dtype).nmant + 1):
        # This is how a test says that any value is right.
        return None
    else:
        with np.errstate(all="ignore"):
            unit = abs(np.spacing(want)) if expected.in_ulps else 1
            near = abs(got.astype(float) - want) <= np.float64(expected.tolerance) * unit
        # piglit accepts any number where it expects a NaN or an infinity. Some of its tests expect
        # those wrongly.
        good = np.where(np.isnan(got), np.isnan(want), (got == want) | near | ~np.isfinite(want))
    if good.all():
        return None
    at = np.argmin(good)
    return f"element {at} of argument {expected.index} is {got[at]!s}, not {want[at]!s}"
