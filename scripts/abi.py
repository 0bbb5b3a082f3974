"""Compares the C ABI with its baseline: `abi.py check`, or `abi.py record` to add new items.

The ABI is described as lines of text. clang lists the header's declarations, a probe program built
against the header measures them, and nm lists the library's exports. A recorded line must never
change or disappear.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CLANG = "clang-19"
Node = dict[str, Any]

PROBE = r"""
#include <stdio.h>
#include <string.h>
#define TYPE(x) _Generic((x), int: "int", unsigned: "unsigned", long: "long", \
    unsigned long: "unsigned long", long long: "long long", \
    unsigned long long: "unsigned long long")
#define CONSTANT(x) printf((x) < 0 ? "constant %s: %lld, %s\n" : "constant %s: %llu, %s\n", \
    #x, (long long)(x), TYPE(x))
// Zero is every field's default, so a field that is added later leaves the line as it was.
static void show(const char *name, const void *field, size_t size) {
    const unsigned char *bytes = field;
    size_t zeros = 0;
    while (zeros < size && !bytes[zeros])
        zeros++;
    if (zeros < size)
        printf(" %s=", name);
    for (size_t i = 0; zeros < size && i < size; i++)
        printf("%02x", bytes[i]);
}
"""


def output(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise SystemExit(f"{command[0]} is not installed; run `make setup`") from None
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def type_of(node: Node) -> str:
    return str(node["type"]["qualType"])


def printf_statement(text: str, *values: str) -> str:
    return f"printf({', '.join([json.dumps(text), *values])});"


def measure_record(record: Node) -> Iterator[str]:
    name, spelt = record["name"], f"{record['tagUsed']} {record['name']}"
    yield printf_statement(
        f"{spelt}: size %zu, align %zu\n", f"sizeof({spelt})", f"_Alignof({spelt})"
    )
    for field in children(record, "FieldDecl"):
        yield printf_statement(
            f"field {name}.{field['name']}: offset %zu, size %zu, {type_of(field)}\n",
            f"offsetof({spelt}, {field['name']})",
            f"sizeof((({spelt} *)0)->{field['name']})",
        )


def measure_inline(function: Node, records: dict[str, Node]) -> Iterator[str]:
    """Yields C that calls an inline function with -2, -3 and so on, and prints the result."""
    parameters = children(function, "ParmVarDecl")
    values = ", ".join(f"({type_of(p)})(intptr_t){-2 - i}" for i, p in enumerate(parameters))
    result = type_of(function).split("(")[0].strip()
    yield f"{{ {result} made = {function['name']}({values});"
    yield printf_statement(f"inline {function['name']}: {type_of(function)} gives")
    if result not in records:
        yield 'show("value", &made, sizeof made);'
    for name in (field["name"] for field in children(records.get(result, {}), "FieldDecl")):
        if name == "struct_size":
            yield 'if (made.struct_size == sizeof made) printf(" struct_size=sizeof"); else'
        yield f'show("{name}", &made.{name}, sizeof made.{name});'
    yield 'puts(""); }'


def measure_constants(header: Path) -> Iterator[str]:
    for name in sorted(re.findall(r"^#define (TG_\w+) ", output(CLANG, "-dM", "-E", header), re.M)):
        # The minor version rises with each addition.
        yield f"CONSTANT({name}{' >> 16' if name == 'TG_ABI_VERSION' else ''});"


def measure(header: Path, exported: set[str]) -> Iterator[str]:
    """Yields the C statements that print the ABI's lines."""
    tree = json.loads(output(CLANG, "-xc", "-fsyntax-only", "-Xclang", "-ast-dump=json", header))
    ours = [node for node in tree["inner"] if node.get("name", "").startswith("tg_")]
    records = {node["name"]: node for node in ours if node.get("completeDefinition")}
    yield from measure_constants(header)
    for node in ours:
        name = node["name"]
        if node["kind"] == "TypedefDecl":
            yield printf_statement(f"typedef {name}: {type_of(node)}\n")
        elif node.get("completeDefinition"):
            yield from measure_record(node)
        elif node.get("inline"):
            yield from measure_inline(node, records)
        elif name in exported:
            yield printf_statement(f"function {name}: {type_of(node)}\n")
    for name in sorted(exported - {node["name"] for node in ours}):
        yield printf_statement(f"undeclared {name}: exported\n")


def describe(header: Path, library: Path) -> list[str]:
    exported = set(output("nm", "-D", "--defined-only", "--format=just-symbols", library).split())
    sonames = re.findall(r"soname: \[(.*)\]", output("readelf", "--dynamic", library))
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "probe.c"), Path(folder, "probe")
        body = "\n".join(measure(header, exported))
        source.write_text(f"{PROBE}\nint main(void) {{\n{body}\n}}\n")
        output(CLANG, "-w", "-include", header, source, "-o", program)
        return [f"library soname: {name}" for name in sonames] + output(program).splitlines()


def subject(line: str) -> str:
    return line.partition(":")[0]


def number(line: str, name: str) -> int:
    return int(re.findall(rf"\b{name} (\d+)", line)[0])


def breaks(baseline: list[str], now: list[str]) -> Iterator[str]:
    """Yields each difference that would break a program built against the baseline."""
    # A struct has one line for each size that it has had. The last line is its current size.
    recorded = {subject(line): line for line in baseline}
    present = {subject(line): line for line in now}
    for name, old in recorded.items():
        new = present.get(name)
        growable = f"field {name.removeprefix('struct ')}.struct_size: offset 0,"
        if new is None:
            yield f"gone: {old}"
        elif new != old and not (
            any(line.startswith(growable) for line in baseline)
            and number(new, "size") > number(old, "size")
            and number(new, "align") == number(old, "align")
        ):
            yield f"changed: {old}\n    now: {new}"
    for name in sorted(present.keys() - recorded.keys()):
        owner = recorded.get("struct " + name.removeprefix("field ").partition(".")[0])
        if name.startswith("undeclared "):
            yield f"not in the header: {present[name]}"
        # A new field cannot go in padding: struct_size would be the same for old and new callers.
        elif owner and number(present[name], "offset") < number(owner, "size"):
            yield f"not at the end: {present[name]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "record"])
    parser.add_argument("--header", type=Path, default=ROOT / "include/tgrt.h")
    parser.add_argument("--library", type=Path, default=ROOT / "build/lib/libtgrt.so")
    parser.add_argument("--baseline", type=Path, default=ROOT / "tests/abi/baseline.txt")
    options = parser.parse_args()

    text = options.baseline.read_text()
    baseline = [line for line in text.splitlines() if line and not line.startswith("#")]
    now = describe(options.header, options.library)
    if broken := list(breaks(baseline, now)):
        print(*broken, "This breaks built programs. Undo it, and add instead.", sep="\n")
        return 1
    new = [line for line in now if line not in baseline]
    for line in new:
        print(f"new: {line}")
    if new and options.action == "check":
        print("Run `make abi` to record what is new. It is permanent from then on.")
        return 1
    if new:
        options.baseline.write_text("\n".join([*text.splitlines(), *new, ""]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
