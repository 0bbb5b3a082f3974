"""Prints docs/reference/c-api.md, which is include/tgrt.h sorted by topic."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HEADER = Path(__file__).parent.parent / "include/tgrt.h"

# The sections of the page. A name belongs to the first topic whose pattern matches the start of
# the name, in lower case and without its `tg_`.
TOPICS = {
    "Errors, versions and settings": r"ok|error_|status|last_error|abi_|configure|(set_)?log_",
    "Devices": r"device(?!_adopt)|sync",
    "Buffers": r"buffer(?!_adopt)|alloc|mem_|view|free|write|read|copy|fill|pool_",
    "Images": r"image_|channels_|sampler_",
    "Kernels": r"kernel(?!_run)|compile|cancel_check|lang_|param_",
    "Launching": r"launch|kernel_run|grid|arg|value",
    "Binaries": r"binary",
    "Queues": r"queue(?!_adopt|_timestamp)|callback",
    "Signals and timestamps": r"signal|forever|timestamp|queue_timestamp",
    "Graphs": r"graph|op_",
    "Files and tensors": r"load|progress|tensor|metadata_|dtype_",
    "Bundles": r"bundle|instance|binding|role_|axis_",
    "Sharing with the host": r"wrap|map|dlpack_|\w+_adopt",
}

# A pattern for each kind of declaration in the header. Each pattern captures the declared `name`.
DECLARATIONS = {
    "constant": r"#define (?P<name>TG_\w+) (?P<value>[^\n]+)",
    "record": r"typedef (?:struct|union) (?P<name>\w+) \{\n(?P<value>.*?)\n\} \w+;",
    "type": r"typedef [^;{]*?(?P<name>tg_\w+)(?:\)\([^;]*)?;",
    "function": r"(?!typedef)\w[\w *]*?(?P<name>tg_\w+)\([^)]*\)(?=;| \{)",
}


@dataclass
class Item:
    kind: str
    name: str
    comment: str
    code: str
    value: str
    position: int


def prose(comment: str) -> str:
    return re.sub(r"^ *// ?", "", comment, flags=re.M).strip()


def items_of(header: str) -> Iterator[Item]:
    for kind, pattern in DECLARATIONS.items():
        whole = rf"(?P<comment>(?:^//[^\n]*\n)*)^(?P<code>{pattern})"
        for match in re.finditer(whole, header, re.M | re.S):
            comment, value = prose(match["comment"]), match.groupdict().get("value", "")
            yield Item(kind, match["name"], comment, match["code"], value, match.start())


def topic_of(item: Item) -> str:
    for topic, pattern in TOPICS.items():
        if re.match(f"tg_(?:{pattern})", item.name.lower()):
            return topic
    raise SystemExit(f"{item.name} has no topic: add it to TOPICS in {__file__}")


def table(heads: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        escaped = (" ".join(cell.split()).replace("|", r"\|") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)])


def entry(item: Item) -> Iterator[str]:
    yield f"### {item.name}"
    if item.kind != "record":
        yield f"`{' '.join(item.code.split())}`"
    if item.comment:
        yield item.comment
    if item.kind == "record":
        fields = re.findall(r"((?:^ *//.*\n)*)^ *(.*);", item.value, re.M)
        yield table(["Field", "Meaning"], [[f"`{code}`", prose(text)] for text, code in fields])


def section(topic: str, items: list[Item]) -> Iterator[str]:
    yield f"## {topic}"
    for item in items:
        if item.kind != "constant":
            yield from entry(item)
    if rows := [[f"`{i.name}`", f"`{i.value}`", i.comment] for i in items if i.kind == "constant"]:
        yield f"### Constants: {topic.lower()}"
        yield table(["Name", "Value", "Meaning"], rows)


def index_row(topic: str, items: list[Item]) -> list[str]:
    def links(*kinds: str) -> str:
        return ", ".join(f"[{i.name}](#{i.name})" for i in items if i.kind in kinds)

    anchor = topic.lower().replace(",", "").replace(" ", "-")
    return [f"[{topic}](#{anchor})", links("function"), links("record", "type")]


def reference(header: str) -> Iterator[str]:
    items = sorted(items_of(header), key=lambda item: (item.kind != "function", item.position))
    topics = {topic: [item for item in items if topic_of(item) == topic] for topic in TOPICS}
    topics = {topic: members for topic, members in topics.items() if members}
    yield "# C API"
    yield "`make reference` writes this page from [tgrt.h](../../include/tgrt.h). Do not edit it."
    # The header's opening comment, without its title and its closing note about being generated.
    yield from prose(header.split("\n\n")[0]).split("\n\n")[1:-1]
    yield table(["Topic", "Functions", "Types"], [index_row(*topic) for topic in topics.items()])
    for topic, members in topics.items():
        yield from section(topic, members)


if __name__ == "__main__":
    print("\n\n".join(reference(HEADER.read_text())))
