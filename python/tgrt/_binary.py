"""Ahead-of-time compilation: binaries, which are not tied to an open device, and their options."""

import ctypes
from collections.abc import Iterable
from ctypes import byref, c_char_p, c_void_p

from . import _abi, _host
from . import _constants as tg
from ._host import BytesLike
from ._interrupts import interruptible_compile
from ._library import call, create, decode, encode, filled, lib, query
from ._object import Object

LANGUAGES = {
    "c": tg.LANG_C,
    "llvm": tg.LANG_LLVM_IR,
    "llvm-ir": tg.LANG_LLVM_IR,
    "llvm_ir": tg.LANG_LLVM_IR,
    "cuda": tg.LANG_CUDA,
    "ptx": tg.LANG_PTX,
    "hip": tg.LANG_HIP,
    "opencl": tg.LANG_OPENCL,
}


class Binary(Object):
    """Compiled code that holds one or more kernels.

    `bytes(binary)` serializes it, `Binary.from_bytes` reads it back, and `Device.kernel` loads one
    of its kernels on a device.
    """

    _free = lib.tg_binary_free

    @classmethod
    def from_bytes(cls, data: BytesLike) -> "Binary":
        """Reads a serialized binary, a relocatable ELF object, a cubin or an AMD code object."""
        view = _host.view_of(data)
        return cls(create(lib.tg_binary_load, _host.address_of(view), view.nbytes))

    @property
    def target(self) -> str:
        """The target that the code was compiled for, such as "sm_90"."""
        return decode(self._info().target)

    @property
    def entries(self) -> list[str]:
        """The names of the kernels in this binary."""
        info = self._info()
        return [decode(entry) for entry in info.entries[: info.entry_count]]

    def disassemble(self) -> str:
        """Returns the code as assembly text."""
        text = c_char_p()
        call(lib.tg_binary_disassemble, self._handle, byref(text))
        return decode(text.value or b"")

    def __bytes__(self) -> bytes:
        info = self._info()
        return ctypes.string_at(info.bytes, info.size)

    def _info(self) -> _abi.tg_binary_info:
        return query(lib.tg_binary_query, _abi.tg_binary_info, self._handle)


def encode_source(source: str | bytes) -> bytes:
    if not isinstance(source, str | bytes):
        raise TypeError(
            f"the source must be text, not {type(source).__name__}; read the file first"
        )
    return encode(source.encode() if isinstance(source, str) else source, "the source")


def _string_list(items: Iterable[str | bytes], what: str) -> Iterable[str | bytes]:
    if isinstance(items, str | bytes):
        raise TypeError(f"{what} takes a list of strings, not one string")
    return items


def compile_options(
    language: str | None, flags: Iterable[str], buffer_alignment: int
) -> _abi.tg_compile_options:
    if language is not None and language not in LANGUAGES:
        raise ValueError(f"there is no language {language!r}; there are {', '.join(LANGUAGES)}")
    words = [encode(flag, "a flag") for flag in _string_list(flags, "flags")]
    return filled(
        _abi.tg_compile_options,
        language=LANGUAGES[language] if language else tg.LANG_NATIVE,
        flags=(c_char_p * len(words))(*words),
        flag_count=len(words),
        buffer_alignment=buffer_alignment,
    )


def compile_binaries(
    sources: Iterable[str | bytes],
    target: "str | Object | None" = None,
    *,
    language: str | None = None,
    flags: Iterable[str] = (),
    buffer_alignment: int = 0,
) -> list[Binary]:
    """Compiles `sources` in parallel, and returns a `Binary` for each.

    `target` is a `Device`, a target name such as "sm_90", or None for this machine's CPU. The
    keyword arguments are the same as for `Device.compile`.
    """
    texts = [encode_source(source) for source in _string_list(sources, "sources")]
    device = target._handle if isinstance(target, Object) else None
    name = None if isinstance(target, Object | None) else encode(target, "the target")
    options = compile_options(language, flags, buffer_alignment)
    array, handles = (c_char_p * len(texts))(*texts), (c_void_p * len(texts))()
    with interruptible_compile():
        call(lib.tg_binary_compile, device, name, array, len(texts), options, handles)
        return [Binary(handle or 0) for handle in handles]
