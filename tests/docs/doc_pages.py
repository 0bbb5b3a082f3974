"""Reads the manual: each page's code blocks, with the comments that say how to run them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTES = {"not run", "given", "kernel", "file", "device"}

COMMENT = r"<!--((?:(?!-->).)*)-->\s*"
BLOCK = re.compile(
    rf"(?P<notes>(?:{COMMENT})*)^ *```(?P<language>[^\n]*)\n(?P<code>.*?)^ *```$", re.S | re.M
)


@dataclass
class Block:
    line: int
    language: str
    code: str
    notes: dict[str, str]
    expected: str | None = None


def notes_of(comments):
    notes = {}
    for comment in re.findall(COMMENT, comments, re.S):
        name, _, value = comment.strip().partition(":")
        assert name in NOTES and value.strip(), f"<!--{comment}--> is not one of {NOTES}"
        notes[name] = value.strip()
    return notes


def blocks_of(text):
    """A `text` block that directly follows another block is folded in, as its expected output."""
    blocks, end = [], 0
    for match in BLOCK.finditer(text):
        language, code = match["language"], textwrap.dedent(match["code"])
        if blocks and language == "text" and not text[end : match.start("language") - 3].strip():
            blocks[-1].expected = code
        else:
            line = text.count("\n", 0, match.start("language")) + 1
            blocks.append(Block(line, language, code, notes_of(match["notes"])))
        end = match.end()
    return blocks


def prose_of(page):
    return BLOCK.sub("", page.read_text())
