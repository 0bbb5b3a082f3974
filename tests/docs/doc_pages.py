"""Reads the manual: each page's code blocks, with the comments that say how to run them."""

import os
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
INDEX = ROOT / "docs/README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]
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
    """The blocks of a page. A `text` block directly after a block is that block's output."""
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


def prose_of(text):
    """A page without its code blocks."""
    return BLOCK.sub("", text)


def name_of(page):
    return os.path.relpath(page, ROOT)


def anchors_of(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each relative link."""
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page.read_text()))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        yield Path(os.path.normpath(page.parent / path)) if path else page, anchor
