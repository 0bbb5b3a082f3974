"""Describes one launch of a kernel, in a form that libtgrt and an OpenCL runtime can both run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Local:
    """An argument for a `local` pointer."""

    nbytes: int


@dataclass(frozen=True)
class Image:
    """An argument for an `image2d_t` of normalised RGBA bytes."""

    width: int
    height: int
    pixels: bytes


# Bytes are a buffer's contents, and numbers have 32 bits.
Argument = bytes | int | float | Local | Image


@dataclass(frozen=True)
class Launch:
    """The first argument is the output. With no `local` size, the runtime chooses one.

    A kernel in C has `items` groups, and takes the group's id after `arguments`.
    """

    source: str
    entry: str
    arguments: list[Argument]
    items: tuple[int, ...]
    local: tuple[int, ...] = ()
    options: tuple[str, ...] = ()
    language: str = "opencl"
