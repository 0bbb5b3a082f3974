"""Maps NumPy's dtype names to DLPack's type codes and to `struct` formats."""

import struct
from typing import Any

# A name such as "float32", or anything that `numpy.dtype` takes.
DTypeLike = Any

# The `TG_DTYPE_` values: DLPack's type code, plus 256 times the width in bits.
CODES = {
    name: kind + (bits << 8)
    for name, kind, bits in [
        *((f"int{bits}", 0, bits) for bits in (8, 16, 32, 64)),
        *((f"uint{bits}", 1, bits) for bits in (8, 16, 32, 64)),
        *((f"float{bits}", 2, bits) for bits in (16, 32, 64)),
        ("bfloat16", 4, 16),
        ("complex64", 5, 64),
        ("complex128", 5, 128),
        ("bool", 6, 8),
        ("float8_e4m3fn", 10, 8),
        ("float8_e4m3fnuz", 11, 8),
        ("float8_e5m2", 12, 8),
        ("float8_e5m2fnuz", 13, 8),
        ("float8_e8m0fnu", 14, 8),
        ("float6_e2m3fn", 15, 6),
        ("float6_e3m2fn", 16, 6),
        ("float4_e2m1fn", 17, 4),
    ]
}
NAMES = {code: name for name, code in CODES.items()}

FORMATS = {
    "bool": "?",
    **dict(zip(("int8", "int16", "int32", "int64"), "bhiq", strict=True)),
    **dict(zip(("uint8", "uint16", "uint32", "uint64"), "BHIQ", strict=True)),
    **dict(zip(("float16", "float32", "float64"), "efd", strict=True)),
}

_FAMILIES = {
    **dict.fromkeys("bhilqn", "int"),
    **dict.fromkeys("BHILQNc", "uint"),
    **dict.fromkeys("efd", "float"),
    **dict.fromkeys(("Zf", "Zd"), "complex"),
}


def name_of(dtype: DTypeLike) -> str:
    if isinstance(dtype, str):
        name = dtype
    else:
        import numpy

        # A non-native byte order gives a code such as ">f4", which is refused below.
        name = str(numpy.dtype(dtype))
    if name not in CODES:
        raise TypeError(f"{name!r} is not a supported dtype; there are {', '.join(CODES)}")
    return name


def size_of(dtype: str, count: int) -> int:
    size, remainder = divmod((CODES[dtype] >> 8) * count, 8)
    if remainder:
        raise ValueError(f"{count} elements of {dtype} are not a whole number of bytes")
    return size


def of_view(view: memoryview) -> str:
    code = view.format.lstrip("@=<")
    if code[:1] in (">", "!"):
        raise TypeError("the data is big-endian; convert it to this machine's byte order first")
    name = "bool" if code == "?" else f"{_FAMILIES.get(code)}{8 * view.itemsize}"
    if name not in CODES:
        raise TypeError(f"elements of format {view.format!r} are not supported")
    return name


def pack(dtype: str, values: list[Any] | tuple[Any, ...]) -> bytes:
    if dtype not in FORMATS:
        raise TypeError(f"Python numbers cannot be converted to {dtype}")
    try:
        return struct.pack(f"<{len(values)}{FORMATS[dtype]}", *values)
    except (struct.error, OverflowError) as cause:
        raise ValueError(f"a value does not fit {dtype}: {cause}") from None
