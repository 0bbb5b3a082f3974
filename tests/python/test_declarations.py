"""The package's ctypes declarations and constants match tgrt.h."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest

from tgrt import _abi, _arguments, _constants, _dtypes, _grid

ROOT = Path(__file__).parents[2]
HEADER = re.sub(r"//.*", "", (ROOT / "include/tgrt.h").read_text().partition("TGRT_INLINE_H")[0])
STRUCTS = dict(re.findall(r"typedef (?:struct|union) (\w+) \{(.*?)\}", HEADER, re.S))
PROTOTYPES = {
    name: (result, parameters)
    for result, name, parameters in re.findall(
        r"^(\w[\w ]*[ *])(tg_\w+)\((.*?)\);", HEADER, re.S | re.M
    )
}
SCALARS = {
    "tg_status": ctypes.c_int32,
    "int32_t": ctypes.c_int32,
    "uint32_t": ctypes.c_uint32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "double": ctypes.c_double,
}
# The package does not call these: it uses timed waits, and its own dict of tensor names.
REPLACED = {"tg_queue_sync", "tg_tensors_find"}


def ctype(spelled):
    stars, base = spelled.count("*"), re.sub(r"\b(const|struct)\b|\*", "", spelled).strip()
    kind = SCALARS.get(base) or getattr(_abi, base, None)
    if kind is None:
        assert stars, f"the package does not declare {base}"
        kind, stars = ctypes.c_char_p if base == "char" else ctypes.c_void_p, stars - 1
    for _ in range(stars):
        kind = ctypes.POINTER(kind)
    return kind


def parameter_types(parameters):
    named = [] if parameters == "void" else parameters.split(",")
    return [ctype(re.sub(r"\w+$", "", parameter)) for parameter in named]


def field(declaration):
    if function := re.search(r"\(\*(\w+)\)", declaration):
        return function[1], ctypes.c_void_p
    spelled, name, length = re.fullmatch(r"(?s)(.*?)(\w+)(?:\[(\d+)\])?", declaration).groups()
    return name, ctype(spelled) * int(length) if length else ctype(spelled)


def test_every_function_is_declared_with_its_types():
    assert set(PROTOTYPES) == set(re.findall(r"\b(tg_\w+)\(", HEADER))
    expected = {name: parameter_types(listed) for name, (_, listed) in PROTOTYPES.items()}
    assert expected == _abi.FUNCTIONS
    for name, (result, _) in PROTOTYPES.items():
        assert _abi.RESULTS.get(name, ctypes.c_int32) is ctype(result), name


def test_every_function_is_used():
    modules = [path for path in (ROOT / "python/tgrt").rglob("*.py") if path.name != "_abi.py"]
    text = "".join(path.read_text() for path in modules)
    assert set(PROTOTYPES) - set(re.findall(r'(?:lib|library)(?:\.|\[")(tg_\w+)', text)) == REPLACED


def test_every_callback_type_is_declared():
    found = re.findall(r"typedef (\w+) \(\*(\w+)\)\((.*?)\);", HEADER, re.S)
    assert found
    for result, name, listed in found:
        returns = None if result == "void" else ctype(result)
        assert getattr(_abi, name) is ctypes.CFUNCTYPE(returns, *parameter_types(listed))


@pytest.mark.parametrize("name", STRUCTS)
def test_a_struct_has_the_same_fields(name):
    expected = dict(map(field, STRUCTS[name].split(";")[:-1]))
    # Text with a size may hold NULs, at which c_char_p would stop.
    expected |= {key: ctypes.c_void_p for key in expected if f"{key}_size" in expected}
    assert list(getattr(_abi, name)._fields_) == list(expected.items())


def test_constants_and_layouts_match_the_c_compilers():
    constants = {f"TG_{name}": value for name, value in vars(_constants).items() if name.isupper()}
    dtypes = {name for name in re.findall(r"#define (TG_\w+)", HEADER) if name not in constants}
    for name, code in _dtypes.CODES.items():
        short = re.sub(r"^(bf|[iufc])[a-z]*(?=\d)|fnu?$", r"\1", name).replace("f4_e2m1", "f4")
        constants[f"TG_DTYPE_{short.upper()}"] = code
    assert dtypes <= set(constants)
    facts = [*constants.items(), ("sizeof(tg_arg)", _arguments.INTEGER_ARG.size)]
    facts.append(("sizeof(tg_grid)", _grid._GRID.size))
    for name in STRUCTS:
        kind = getattr(_abi, name)
        facts.append((f"sizeof({name})", ctypes.sizeof(kind)))
        facts += [
            (f"offsetof({name}, {key})", getattr(kind, key).offset) for key, _ in kind._fields_
        ]
    checks = "".join(f'static_assert({left} == {right}u, "{left}");\n' for left, right in facts)
    command = ["c++", "-fsyntax-only", "-include", ROOT / "include/tgrt.h", "-x", "c++", "-"]
    done = subprocess.run(command, input=checks, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
